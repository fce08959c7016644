import type { Duplex } from 'node:stream';
import pLimit from 'p-limit';
import type { Clock } from '../../../../base/clock.js';
import { messageOf } from '../../../../kube/errors.js';
import { EngineError } from '../../driver.js';
import type { Login } from '../../login.js';
import { scramLogIn } from '../../scram.js';
import { array, INCOMPLETE, Reader, vint } from './hotrod-wire.js';

const [REQUEST, RESPONSE, VERSION, ERROR] = [0xa0, 0xa1, 40, 0x50];
const [BASIC, HASH_DISTRIBUTION_AWARE] = [1, 3];
const [MECHANISMS, AUTHENTICATE] = [0x21, 0x23];
const NO_MEDIA_TYPES = Buffer.of(0, 0);
const RESPONSE_TIMEOUT = 30_000;
const LARGE_VALUE = 500_000;

/** What a server tells a client with default settings about one cache. */
export interface Topology {
  hosts: string[];
  /** For each segment, the index of its primary owner's host. */
  primaries: number[];
}

function readTopology(reader: Reader): Topology {
  const [_id, count] = [reader.vint(), reader.vint()];
  const hosts = reader.list(count, () => String([reader.array(), reader.bytes(2)][0]));
  const [_hashFunction, segments] = [reader.byte(), reader.vint()];
  return { hosts, primaries: reader.list(segments, () => reader.list(reader.byte(), () => reader.vint())[0] ?? 0) };
}

export interface Request<T> {
  opcode: number;
  cache?: string;
  /** Of keys and of values, as a ping gives them. */
  mediaTypes?: Buffer;
  flags?: number;
  body?: Buffer[];
  wantsTopology?: boolean;
  read(reader: Reader, status: number, topology: Topology | undefined): T;
}

interface PendingRequest {
  read: Request<unknown>['read'];
  resolve(value: never): void;
  reject(error: Error): void;
}

/**
 * One Hot Rod connection, with many requests in flight. It is ours because the JavaScript client opens connections of
 * its own to the addresses in the topology, which cannot be reached from outside the cluster.
 */
export class HotRodConnection {
  readonly #waiting = new Map<number, PendingRequest>();
  readonly #oneAtATime = pLimit(1);
  #cancelTimeout = () => {};
  #unread: Buffer = Buffer.alloc(0);
  /** How much of it has arrived. It doubles when it is full, since a reply may come in thousands of chunks. */
  #filled = 0;
  #unsent: Buffer[] = [];
  #lastId = 0;
  #failure: EngineError | undefined;
  /** The SASL mechanism that the login used, if the server wants one. */
  mechanism: string | undefined;

  constructor(
    readonly where: string,
    private readonly socket: Duplex,
    private readonly clock: Clock,
  ) {
    socket.on('data', (chunk: Buffer) => this.#receive(chunk));
    socket.on('error', (error) => this.close(messageOf(error)));
    socket.on('end', () => this.close('it closed the connection'));
  }

  async logIn(login: Login | undefined): Promise<void> {
    const offered = await this.#mechanisms();
    if (offered.length === 0 || !login) return;
    const mechanism = ['SCRAM-SHA-256', 'PLAIN'].find((name) => offered.includes(name));
    if (!mechanism) throw new EngineError(`${this.where} offers Hot Rod neither SCRAM-SHA-256 nor PLAIN; enable one`);
    const exchange = (message: string) =>
      this.send({
        opcode: AUTHENTICATE,
        body: [array(mechanism), array(message)],
        read: (reader) => String([reader.byte(), reader.array()][1]),
      });
    await (mechanism === 'PLAIN' ? exchange(`\0${login.user}\0${login.password}`) : scramLogIn(login, exchange));
    this.mechanism = mechanism;
  }

  get isOpen(): boolean {
    return this.#failure === undefined;
  }

  /** Infinispan 16.0 counts a value towards the size limit of the next request too, so a small one follows each large one. */
  send<T>(request: Request<T>): Promise<T> {
    if (!request.body?.some(({ length }) => length > LARGE_VALUE)) return this.#send(request);
    return this.#oneAtATime(() => this.#send(request).finally(() => this.#mechanisms()));
  }

  #mechanisms(): Promise<string[]> {
    return this.#send({
      opcode: MECHANISMS,
      read: (reader) => reader.list(reader.vint(), () => String(reader.array())),
    });
  }

  #send<T>(request: Request<T>): Promise<T> {
    const { opcode, cache = '', mediaTypes = NO_MEDIA_TYPES, flags = 0, body = [], wantsTopology, read } = request;
    if (this.#failure) return Promise.reject(this.#failure);
    if (this.#waiting.size === 0) this.#restartTimeout();
    if (this.#unsent.length === 0) setImmediate(() => this.socket.write(Buffer.concat(this.#unsent.splice(0))));
    const id = ++this.#lastId;
    const [topology, otherParameters] = [0, 0];
    const header = [Buffer.of(REQUEST), vint(id), Buffer.of(VERSION, opcode), array(cache)];
    this.#unsent.push(
      ...header,
      Buffer.of(flags, wantsTopology ? HASH_DISTRIBUTION_AWARE : BASIC, topology),
      mediaTypes,
      Buffer.of(otherParameters),
      ...body,
    );
    return new Promise<T>((resolve, reject) => this.#waiting.set(id, { read, resolve, reject }));
  }

  close(reason = 'we closed it'): void {
    this.#failure ??= new EngineError(`the Hot Rod connection to ${this.where} ended: ${reason}`);
    this.#cancelTimeout();
    this.socket.destroy();
    for (const { reject } of this.#waiting.values()) reject(this.#failure);
    this.#waiting.clear();
  }

  #restartTimeout(): void {
    this.#cancelTimeout();
    this.#cancelTimeout = this.clock.after(RESPONSE_TIMEOUT, () => this.close('it is silent'));
  }

  #receive(chunk: Buffer): void {
    const needed = this.#filled + chunk.length;
    if (needed > this.#unread.length)
      this.#unread = Buffer.concat([this.#unread.subarray(0, this.#filled)], 2 * needed);
    this.#filled += chunk.copy(this.#unread, this.#filled);
    try {
      while (this.#filled > 0) {
        const length = this.#settleOne(new Reader(this.#unread.subarray(0, this.#filled)));
        this.#unread = this.#unread.subarray(length);
        this.#filled -= length;
      }
    } catch (error) {
      if (error !== INCOMPLETE) this.close(messageOf(error));
    }
    if (this.#waiting.size > 0) this.#restartTimeout();
    else this.#cancelTimeout();
  }

  /** Returns the length of the reply. */
  #settleOne(reader: Reader): number {
    if (reader.byte() !== RESPONSE) throw new Error('what it sent is not Hot Rod');
    const id = reader.vint();
    const [opcode, status = 0, hasTopology] = reader.bytes(3);
    const topology = hasTopology ? readTopology(reader) : undefined;
    const waiting = this.#waiting.get(id);
    const refusal = opcode === ERROR ? String(reader.array()).split('\n')[0] : undefined;
    if (!waiting) throw new Error(refusal ?? 'it answered what was not asked');
    if (refusal === undefined) waiting.resolve(waiting.read(reader, status, topology) as never);
    else waiting.reject(new EngineError(`${this.where} refused a Hot Rod request: ${refusal}`));
    this.#waiting.delete(id);
    return reader.offset;
  }
}
