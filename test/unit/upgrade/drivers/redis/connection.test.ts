import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Duplex } from 'node:stream';
import { createServer } from 'node:tls';
import { expect, onTestFinished, test } from 'vitest';
import { SYSTEM_CLOCK } from '../../../../../src/base/clock.js';
import { EngineError } from '../../../../../src/upgrade/drivers/driver.js';
import { Connection } from '../../../../../src/upgrade/drivers/redis/connection/connection.js';
import { startTls } from '../../../../../src/upgrade/drivers/redis/connection/tls.js';

async function connectTo(answer: (stream: Duplex) => void) {
  const sent: string[] = [];
  const stream = new Duplex({
    read() {},
    write(chunk, _, done) {
      sent.push(String(chunk));
      setImmediate(answer, stream);
      done();
    },
  });
  return { sent, connection: await Connection.over(stream, 'pod/cache-0', SYSTEM_CLOCK) };
}

test.each([
  ['is late', () => {}, 'pod/cache-0 did not answer in 50 ms'],
  ['is cut off', (stream) => stream.destroy(new Error('it broke')), 'no connection to pod/cache-0: it broke'],
])('after a command that %s, nothing more is sent', async (_, answer, message) => {
  const { sent, connection } = await connectTo(answer);
  await expect(connection.pipelineOrThrow([['REPLICAOF', 'NO', 'ONE']], 50)).rejects.toEqual(new EngineError(message));
  await expect(connection.send('PING')).rejects.toBeInstanceOf(EngineError);
  expect([sent.length, connection.isOpen]).toEqual([1, false]);
});

test('an error that quotes a password is cut short', async () => {
  const reply = "-ERR unknown command 'AUTH', with args beginning with: 'hunter2'\r\n";
  const { connection } = await connectTo((stream) => stream.push(reply));
  await expect(connection.send('AUTH', 'hunter2')).rejects.toThrow(/refused AUTH: ERR unknown command 'AUTH'$/);
});

test("a server is trusted by the mounted authority or certificate, whatever its name, and by no one else's", async () => {
  const cwd = mkdtempSync(join(tmpdir(), 'rollwright-tls-'));
  onTestFinished(() => rmSync(cwd, { recursive: true }));
  function certificate(name: string, issuer = '') {
    const words = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=${name} -keyout ${name}.key -out ${name} ${issuer}`;
    execFileSync('openssl', words.trim().split(' '), { cwd, stdio: 'ignore' });
    return readFileSync(join(cwd, name), 'utf8');
  }
  const [ca, stranger, cert] = [
    certificate('ca'),
    certificate('stranger'),
    certificate('server', '-CA ca -CAkey ca.key'),
  ];
  const server = createServer({ cert, key: readFileSync(join(cwd, 'server.key')) }, (socket) =>
    socket.on('error', () => {}),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  async function outcome(keys) {
    const socket = connect(server.address().port, '127.0.0.1');
    return startTls(socket, keys)
      .then(
        () => 'trusted',
        ({ message }) => message,
      )
      .finally(() => socket.destroy());
  }
  expect([await outcome({ ca }), await outcome({ serverCert: cert })]).toEqual(['trusted', 'trusted']);
  expect(await outcome({ ca: stranger, serverCert: stranger })).toContain('not the mounted one');
  expect(await outcome({})).toContain('no mounted Secret');
});
