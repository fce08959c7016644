import { sameJson } from '../../src/base/equality.js';
import { valueAt, withValue } from '../../src/base/json.js';
import type { Client, WatchEvent } from '../../src/kube/client.js';
import { UnreachableError } from '../../src/kube/errors.js';
import type { Request, RequestOptions } from '../../src/kube/http/requester.js';
import type { Unstructured } from '../../src/kube/objects.js';
import { put, serve, targetOf } from '../../test/fakes/api-server.js';
import type { FakeServer } from '../../test/fakes/client.js';
import { fakeClient } from '../../test/fakes/client.js';
import { FakeClock } from '../../test/fakes/clock.js';
import { converged, FIELDS, fieldsIn, isCrashing, itemsAt, NOW, PATHS, RELEASE, templateOf } from './cluster.js';
import { ACTS, abortOf, afterAct } from './person.js';
import { ROUTE_PATHS } from './route.js';
import type { Fault } from './state.js';
import { pointsOf, type State } from './state.js';
import { afterWrite, withoutRefusedWrite, wouldChange } from './writes.js';

/** One way in which a command can end. */
export interface Ending {
  story: string[];
  to: State;
}

const OBJECTS = [
  PATHS.settings,
  PATHS.extra,
  PATHS.web,
  PATHS.canary,
  PATHS.copy,
  PATHS.hook,
  ...Object.values(ROUTE_PATHS),
];
const isCollection = (path: string) => /\/(nodes|namespaces\/\w+\/\w+)$/.test(path);
const isWrite = ({ method, query }: Request) => method !== undefined && !query?.dryRun;

function nameOf(request: Request): string {
  const path = targetOf(request);
  if (path === PATHS.lease) return 'the Lease';
  if (path === PATHS.journal) return 'the journal';
  return path.split(`${RELEASE.namespace}/`)[1] ?? path;
}

function wordsFor(request: Request): string {
  const verb = request.method === 'DELETE' ? 'deletion' : 'write';
  return `${isWrite(request) ? verb : request.method ? 'dry run' : 'read'} of ${nameOf(request)}`;
}

/**
 * One run of a command against the model's cluster. Wherever something may happen, it takes the choice in `script`,
 * and past the script's end lets nothing happen, and notes the scripts that go another way.
 */
export class Session {
  readonly story: string[] = [];
  readonly branches: number[][] = [];
  /** A crash needs no run of its own: it leaves the cluster as it was at that moment. */
  readonly crashes: Ending[] = [];
  readonly interrupt = new AbortController();
  readonly client: Client;
  readonly #choices: number[] = [];
  readonly #lists = new Map<string, Unstructured[]>();
  #holdsLease = false;

  constructor(
    public state: State,
    private readonly kinds: readonly Fault[],
    private readonly script: readonly number[],
  ) {
    const server: FakeServer = {
      request: (request, options) => this.#request(request, options),
      watch: (path, send) => send(this.#watch(path)),
    };
    this.client = fakeClient(server, new FakeClock(NOW), RELEASE.namespace);
    // Whoever comes next waits until the Lease has run out.
    const lease = state.store.objects[PATHS.lease];
    const expired = lease && put(state.store, PATHS.lease, withValue(lease, ['spec', 'leaseDurationSeconds'], 0));
    if (expired) this.state = { ...state, store: expired };
  }

  #happens(): boolean {
    const choice = this.script[this.#choices.length];
    if (choice === undefined) this.branches.push([...this.#choices, 1]);
    this.#choices.push(choice ?? 0);
    return choice === 1;
  }

  get #isRestoring(): boolean {
    return pointsOf(this.state).at(-1)?.state === 'restoring';
  }

  #allows(kind: Fault): boolean {
    return this.state.faults > 0 && this.kinds.includes(kind);
  }

  #strikes(kind: Fault, words: () => string): boolean {
    if (!this.#allows(kind) || !this.#happens()) return false;
    this.state = { ...this.state, faults: this.state.faults - 1 };
    this.story.push(`! ${words()}`);
    return true;
  }

  #converge(isDue: () => boolean): void {
    const next = converged(this.state);
    if (!next || !isDue()) return;
    if (next.pod !== this.state.pod)
      this.story.push(`(a pod starts with mode=${next.pod?.mode}${isCrashing(next.pod) ? ', and crashes' : ''})`);
    this.state = withoutRefusedWrite({ ...this.state, ...next });
  }

  /** What others do to an object shows only at the next request about it, so it happens just before that, or during a rollout. */
  #letOthersAct(request: Request): void {
    const path = targetOf(request);
    const isAbout = (object: string) => object === path || object.startsWith(`${path}/`);
    if (isWrite(request) && (path === PATHS.settings || path === PATHS.web))
      this.#converge(() => this.#strikes('race', () => `the controllers act just before the ${wordsFor(request)}`));
    const { inFlight } = this.state;
    if (inFlight && isAbout(targetOf(inFlight)) && this.#happens()) {
      this.story.push(`(the late ${wordsFor(inFlight)} arrives)`);
      this.state = afterWrite({ ...this.state, inFlight: undefined }, inFlight);
    }
    // An assumption: a creation has no version to hold it to, so it comes before the next write to its object, or a restore.
    const isCreation = inFlight && inFlight.path !== PATHS.journal && !this.state.store.objects[inFlight.path];
    if (isCreation && ((isWrite(request) && path === inFlight.path) || this.#isRestoring))
      this.state = { ...this.state, inFlight: undefined };
    const holder = String(valueAt(this.state.store.objects[PATHS.lease], 'spec', 'holderIdentity'));
    if (
      path === PATHS.lease &&
      request.method !== 'DELETE' &&
      this.#holdsLease &&
      holder.startsWith('a deploy') &&
      this.#strikes('abort', () => `abort, before the ${wordsFor(request)}`)
    )
      this.state = afterWrite(this.state, abortOf(holder));
    // The search for other users of an object passes over the release's own, so a change then is one after the command.
    const isSearch = isCollection(path) && !request.query?.fieldSelector && !path.endsWith('/replicasets');
    for (const act of isSearch ? [] : ACTS.filter(({ fault }) => this.#allows(fault))) {
      const words = () => `someone ${act.words}, before the ${wordsFor(request)}`;
      if (
        (isAbout(act.request.path) || (act.request.path === PATHS.settings && path.endsWith('/replicasets'))) &&
        wouldChange(this.state, act.request) &&
        this.#strikes(act.fault, words)
      )
        this.state = afterAct(this.state, act);
    }
  }

  #noteCrashes(request: Request): void {
    if (!this.#holdsLease || this.#choices.length < this.script.length) return;
    const to: State = { ...this.state, faults: this.state.faults - 1, next: 'deploys or undoes' };
    if (this.#allows('crash'))
      this.crashes.push({ story: [...this.story, `! is killed before the ${wordsFor(request)}`], to });
    const matters = [...OBJECTS, PATHS.journal].includes(targetOf(request));
    if (this.#allows('late write') && matters && !to.inFlight && wouldChange(to, request)) {
      const story = [...this.story, `! loses its Lease with the ${wordsFor(request)} on its way`];
      this.crashes.push({ story, to: { ...to, inFlight: request } });
    }
  }

  #request(request: Request, { signal }: RequestOptions): unknown {
    const words = () => wordsFor(request);
    const isOpenToSignal = this.#holdsLease && (OBJECTS.includes(request.path) || request.path.endsWith('/pods'));
    if (isOpenToSignal && !this.interrupt.signal.aborted && this.#strikes('SIGINT', () => `SIGINT at the ${words()}`))
      this.interrupt.abort();
    signal.throwIfAborted();
    this.#letOthersAct(request);
    if (isWrite(request)) this.#noteCrashes(request);
    const outage = () => new UnreachableError('no answer', true);
    // Until it goes for the Lease, a command that fails is one that was never run.
    if ((this.#holdsLease || isWrite(request)) && this.#strikes('failure', () => `the ${words()} fails`))
      throw outage();
    if (!request.method && isCollection(request.path)) {
      const items = itemsAt(this.state, request.path);
      this.#lists.set(request.path, items);
      return { kind: 'List', items, metadata: {} };
    }
    if (!isWrite(request)) return serve(this.state.store, request).reply;
    const reply = this.#write(request);
    if (this.#strikes('lost reply', () => `the reply to the ${words()} is lost, and it gives up`)) throw outage();
    const isRepeated = this.#strikes('lost reply', () => `the reply to the ${words()} is lost, and it is sent again`);
    return isRepeated ? this.#write(request) : reply;
  }

  #write(request: Request): Unstructured | undefined {
    const [path, before] = [targetOf(request), this.state];
    this.state = afterWrite(before, request);
    const reply = this.state.store.objects[path];
    this.#holdsLease ||= path === PATHS.lease;
    if (path === PATHS.journal) {
      const point = pointsOf(this.state).at(-1);
      const last = pointsOf(before).at(-1);
      const isNews = point?.state !== last?.state || point?.revision !== last?.revision;
      this.story.push(`writes the journal${isNews ? `: revision ${point?.revision} is ${point?.state}` : ''}`);
    } else if (OBJECTS.includes(path)) {
      const [was, is] = [fieldsIn(before.store), fieldsIn(this.state.store)];
      const changed = FIELDS.filter((field) => was[field] !== is[field]);
      const rolls = !sameJson(templateOf(before.store), templateOf(this.state.store));
      const what = changed.map((field) => `${field}=${is[field] ?? '(none)'}`).concat(rolls ? 'a new template' : []);
      if (![PATHS.settings, PATHS.extra, PATHS.web].includes(path)) what.push('as a whole');
      if (what.length > 0)
        this.story.push(reply ? `writes ${nameOf(request)}: ${what.join(', ')}` : `deletes ${nameOf(request)}`);
      this.state.touched = FIELDS.filter((field) => changed.includes(field) || before.touched.includes(field));
    }
    return reply;
  }

  /** A command that waits gives the controllers time. The watch tells what has changed since its list, and stays open. */
  #watch(path: string): WatchEvent<Unstructured>[] {
    this.#converge(() => true);
    const isStale =
      path.endsWith('/pods') &&
      isCrashing(this.state.pod) &&
      this.#strikes('stale watch', () => 'a watch shows the pod as it was before it crashed');
    const items = itemsAt(this.state, path, isStale || undefined);
    const gone = this.#lists
      .get(path)
      ?.filter((old) => !items.some(({ metadata }) => metadata.uid === old.metadata.uid));
    return [
      ...(gone ?? []).map((object) => ({ type: 'DELETED' as const, object })),
      ...items.map((object) => ({ type: 'MODIFIED' as const, object })),
    ];
  }
}
