import { once } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { Readable } from 'node:stream';
import { afterEach, describe, expect, it, onTestFinished, vi } from 'vitest';
import { readManifests } from '../../../src/manifests/read.js';
import { configMap, SAVED } from './samples.js';

const names = async (sources) => (await readManifests(sources)).map(({ object }) => object.metadata.name);
const invalid = (message) => ({ name: 'InvalidError', message: expect.stringMatching(message) });

function folder(files) {
  const root = mkdtempSync(join(tmpdir(), 'manifests-'));
  onTestFinished(() => rmSync(root, { recursive: true }));
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(root, name)), { recursive: true });
    writeFileSync(join(root, name), text, { mode: 0o755 });
  }
  return root;
}

async function serve(handler) {
  const server = createServer(handler).listen(0, '127.0.0.1');
  onTestFinished(() => void server.close().closeAllConnections());
  await once(server, 'listening');
  return `127.0.0.1:${server.address().port}`;
}

afterEach(() => {
  vi.unstubAllEnvs();
  vi.restoreAllMocks();
});

describe('files and folders', () => {
  const files = {
    'b.yml': configMap('b'),
    'Z.yaml': configMap('z'),
    'a/deep.yaml': configMap('deep'),
    'a.yaml': configMap('a'),
    'a.yaml.bak': configMap('stray'),
    'README.md': 'a: b: c',
  };

  it('reads a folder in byte order, past stray files', async () => {
    expect(await names({ filenames: [folder(files)] })).toEqual(['z', 'a', 'b']);
    expect(await names({ filenames: [folder(files)], recursive: true })).toEqual(['z', 'deep', 'a', 'b']);
  });

  it('reads a named file whatever its extension', async () => {
    const file = join(folder(files), 'a.yaml.bak');
    expect(await readManifests({ filenames: [file] })).toMatchObject([{ source: `${file}:1` }]);
  });

  it('reads standard input', async () => {
    vi.spyOn(process, 'stdin', 'get').mockReturnValue(Readable.from(['---\n', configMap('a')]));
    expect(await readManifests({ filenames: ['-'] })).toMatchObject([{ source: 'stdin:2' }]);
  });

  it('refuses a missing path, a folder without manifests, and a file past 64 MiB', async () => {
    const root = folder({ 'sub/a.yaml': '' });
    await expect(names({ filenames: [join(root, 'b')] })).rejects.toMatchObject(invalid(/no such file/));
    await expect(names({ filenames: [root] })).rejects.toMatchObject(invalid(/add -R/));
    truncateSync(join(root, 'sub/a.yaml'), 64 * 2 ** 20 + 1);
    await expect(names({ filenames: [root], recursive: true })).rejects.toMatchObject(invalid(/64 MiB/));
  });

  it.each([
    [{}, /no manifests given/],
    [{ manifests: '# nothing\n---\n' }, /no objects/],
    [{ filenames: ['-', '-'] }, /only once/],
    [{ filenames: ['a'], kustomize: 'b' }, /not both/],
    [{ manifests: [{ a: Number.NaN }] }, /^manifests\[0\]: .*JSON/],
    [{ manifests: [SAVED.objects[0], null] }, /^manifests\[1\]: expected/],
  ])('refuses %j', (sources, message) => expect(names(sources)).rejects.toMatchObject(invalid(message)));

  it("leaves the caller's objects untouched", async () => {
    const given = { ...SAVED.objects[1], status: {} };
    const [{ object, source }] = await readManifests({ manifests: [given] });
    expect([object, source, given.status]).toEqual([SAVED.objects[1], 'manifests[0]', {}]);
  });
});

describe('URLs', () => {
  it('follows a redirect and tries again after a 503', async () => {
    const answers = [(r) => r.writeHead(503), (r) => r.writeHead(302, { location: '/b' })];
    const host = await serve((_, response) => (answers.shift()?.(response) ?? response).end(configMap('a')));
    expect(await readManifests({ filenames: [`http://${host}/a`] })).toMatchObject([{ source: `http://${host}/a:1` }]);
    expect(answers).toEqual([]);
  });

  it('reports a 404 without the credentials in the URL', async () => {
    const host = await serve((_, response) => response.writeHead(404).end());
    await expect(names({ filenames: [`http://me:hunter2@${host}/a?token=hunter2`] })).rejects.toMatchObject(
      invalid(new RegExp(`^http://${host}/a: [^?@]*404`)),
    );
  });

  it('goes through HTTP_PROXY, with the login in the URL', async () => {
    const requests = [];
    const proxy = await serve((request, response) => {
      requests.push([request.url, request.headers.authorization]);
      response.end(configMap('a'));
    });
    vi.stubEnv('HTTP_PROXY', `http://${proxy}`);
    vi.stubEnv('NO_PROXY', 'other.invalid');
    expect(await names({ filenames: ['http://me:pw@manifests.invalid/a'] })).toEqual(['a']);
    expect(requests).toEqual([['http://manifests.invalid/a', `Basic ${btoa('me:pw')}`]]);
  });

  it('stops waiting when aborted', async () => {
    const controller = new AbortController();
    const host = await serve(() => controller.abort(new Error('interrupted')));
    await expect(readManifests({ filenames: [`http://${host}/`] }, controller.signal)).rejects.toThrow('interrupted');
  });
});

describe('kustomize', () => {
  it('says what to install when neither program is there', async () => {
    vi.stubEnv('PATH', folder({}));
    await expect(names({ kustomize: '.' })).rejects.toMatchObject(invalid(/needs kustomize or kubectl/));
  });

  it.each([
    'loading KV pairs: literal sources [hunter2]: invalid literal source hunter2, expected key=value',
    "MalformedYAMLError: yaml: unknown anchor 'hunter2' referenced in File: a.yaml",
  ])('keeps the values out of %j', async (message) => {
    vi.stubEnv('PATH', folder({ kubectl: `#!/bin/sh\necho "error: ${message}" >&2; exit 1` }));
    const error = await names({ kustomize: '.' }).catch((caught) => caught);
    expect(error.message).toContain(`kubectl kustomize failed: ${message.slice(0, 30)}`);
    expect(error.message).not.toContain('hunter2');
  });

  it('prefers kustomize, and passes the path as one argument', async () => {
    const kustomize = `#!/bin/sh\necho "${configMap('$1')}path: '$3'"`;
    vi.stubEnv('PATH', folder({ kustomize, kubectl: '#!/bin/sh\nexit 1' }));
    const [{ object }] = await readManifests({ kustomize: '-a b; $c' });
    expect(object).toMatchObject({ metadata: { name: 'build' }, path: '-a b; $c' });
  });
});
