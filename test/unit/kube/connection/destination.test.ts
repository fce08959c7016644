import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { chooseDestination } from '../../../../src/kube/connection/destination.js';
import { InvalidError } from '../../../../src/kube/errors.js';
import { base64, folderWith, kubeconfig, open } from './stage.js';

const server = 'https://127.0.0.1:1';
const choose = (options, env = {}, pod = folderWith()()) => chooseDestination(options, { HOME: pod, ...env }, pod);
const yaml = stringify({ ...JSON.parse(kubeconfig({ server }, { token: 'té', exec: null })), preferences: null });

test('the first definition in a KUBECONFIG list wins whole, with paths relative to its file', async () => {
  const at = folderWith({
    empty: '',
    'a/config': 'users: [{name: main, user: {tokenFile: token}}]\nclusters: null',
    b: kubeconfig({ server, 'certificate-authority': 'ca' }, { username: 'late' }, { namespace: 'shop' }),
  });
  const chosen = await choose({}, { KUBECONFIG: ['missing', 'empty', 'a/config', 'b'].map(at).join(':') });
  expect(chosen).toMatchObject({ server, namespace: 'shop' });
  expect(chosen.settings).toMatchObject({
    tokenFile: at('a/token'),
    username: undefined,
    authority: { path: at('ca') },
  });
});

test.each([
  ['CRLF', yaml.replaceAll('\n', '\r\n')],
  ['CR', yaml.replaceAll('\n', '\r')],
  ['a byte-order mark', `\uFEFF${yaml}`],
  ['UTF-16LE', Buffer.from(`\uFEFF${yaml}`, 'utf16le')],
  ['UTF-16BE', Buffer.from(`\uFEFF${yaml}`, 'utf16le').swap16()],
  ['a second document', `---\n${yaml}---\n`],
])('reads ~/.kube/config with %s', async (_, content) => {
  expect((await choose({}, { HOME: folderWith({ '.kube/config': content })() })).settings.token).toBe('té');
});

test('a pod uses its service account unless a cluster is configured, and its namespace unless one is', async () => {
  const at = folderWith({ token: 't', 'ca.crt': '', namespace: 'pods\n' });
  const env = { KUBERNETES_SERVICE_HOST: '::1', KUBERNETES_SERVICE_PORT: '6443' };
  expect(await choose({}, env, at())).toMatchObject({
    server: 'https://[::1]:6443',
    namespace: 'pods',
    settings: { tokenFile: at('token'), authority: { path: at('ca.crt') } },
  });
  expect((await choose({}, { ...env, POD_NAMESPACE: 'own' }, at())).namespace).toBe('own');
  expect((await choose({ server }, env, at())).settings.tokenFile).toBeUndefined();
  expect(await choose({ kubeconfigText: kubeconfig({ server }) }, env, at())).toMatchObject({
    server,
    namespace: 'pods',
  });
});

test("Ansible's variables count only on request, beat the kubeconfig and lose to flags", async () => {
  const config = kubeconfig(
    { server, 'certificate-authority': 'ca' },
    { 'client-certificate': 'c', 'client-key': 'k' },
  );
  const env = {
    K8S_AUTH_KUBECONFIG: folderWith({ config })('config'),
    K8S_AUTH_API_KEY: 'ansible',
    K8S_AUTH_VERIFY_SSL: 'False',
    K8S_AUTH_IMPERSONATE_USER: 'ops',
    K8S_AUTH_IMPERSONATE_GROUPS: 'a, b c',
  };
  await expect(choose({}, env)).rejects.toThrow('no cluster is configured');
  expect((await choose({ ansibleEnv: true }, env)).settings).toMatchObject({
    server,
    token: 'ansible',
    insecure: true,
    authority: undefined,
    certificate: undefined,
    asGroups: ['a', 'b c'],
  });
  expect((await choose({ ansibleEnv: true, token: 'flag' }, env)).settings.token).toBe('flag');
});

test.each([
  [{}, 'no cluster is configured'],
  [{ kubeconfig: '/no/such/file' }, 'no such file'],
  [{ kubeconfig: 'users:\n- token: s3cret' }, 'looks like its content'],
  [{ kubeconfigText: 'users:\n- token: "s3cret\n  x: [' }, 'not valid YAML'],
  [{ kubeconfigText: 'users: *s3cret' }, 'not valid YAML'],
  [{ kubeconfigText: 'users: s3cret' }, 'users must be a list'],
  [{ kubeconfigText: yaml, context: 'mian' }, 'its contexts are "main"'],
  [{ kubeconfigText: kubeconfig({ server, 'certificate-authority-data': base64('s3cret') }) }, 'no PEM certificate'],
  [{ kubeconfigText: kubeconfig({ server, 'proxy-url': 'ftp://me:s3cret@127.0.0.1' }) }, 'the proxy URL must be'],
  [{ server: 'https://me:s3cret@' }, 'not a URL'],
  [{ server, token: 's3cret', username: 'me' }, 'both set'],
  [{ server, token: 's3cret\nmore' }, 'line break'],
  [{ server, insecureSkipTlsVerify: true, certificateAuthority: 'ca' }, 'both set'],
  [{ server, clientCertificate: 'cert' }, 'without its key'],
  [{ server, asGroup: ['ops'] }, 'add --as'],
])('refuses bad input without showing a secret: %#', async (options, message) => {
  const error = await open(options).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(InvalidError);
  expect(error.message).toContain(message);
  expect(error.message).not.toContain('s3cret');
});
