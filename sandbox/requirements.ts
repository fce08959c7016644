import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { userInfo } from 'node:os';
import { SandboxError } from './errors.js';
import { isOnPath, run } from './run.js';
import { userId } from './settings.js';
import { ID_COUNT, subordinateRange } from './user-namespace.js';

const PACKAGE_OF = { unshare: 'util-linux', nsenter: 'util-linux', setpriv: 'util-linux', openssl: 'openssl' };

/** Fails with everything that this machine lacks, each with the command that supplies it. */
export async function checkRequirements(port: number): Promise<void> {
  const problems = [...missingPrograms(), ...missingIds(), ...(await missingNamespaces()), ...(await takenPort(port))];
  if (problems.length > 0) throw new SandboxError(['the sandbox cannot start:', ...problems].join('\n- '));
}

function missingPrograms(): string[] {
  const needed = userId() === 0 ? PACKAGE_OF : { ...PACKAGE_OF, newuidmap: 'uidmap', newgidmap: 'uidmap' };
  const missing = Object.entries(needed).filter(([program]) => !isOnPath(program));
  if (missing.length === 0) return [];
  const packages = [...new Set(missing.map(([, name]) => name))].join(' ');
  return [`not on PATH: ${missing.map(([program]) => program).join(', ')}. Run: sudo apt-get install ${packages}`];
}

function missingIds(): string[] {
  if (userId() === 0) return [];
  const { username } = userInfo();
  const range = `1000000-${1_000_000 + ID_COUNT - 1}`;
  return (['uid', 'gid'] as const)
    .filter((kind) => subordinateRange(kind) === undefined)
    .map(
      (kind) =>
        `/etc/sub${kind} gives ${username} no range of ${ID_COUNT} ids. ` +
        `Run, with a range that is free there: sudo usermod --add-sub${kind}s ${range} ${username}`,
    );
}

async function missingNamespaces(): Promise<string[]> {
  if (!isOnPath('unshare')) return [];
  try {
    await run(['unshare', '--map-root-user', '--net', '--pid', '--fork', '--mount-proc', 'true']);
    return [];
  } catch (error) {
    return [`the kernel refuses user namespaces. ${namespaceRemedy()}\n${(error as Error).message}`];
  }
}

function namespaceRemedy(): string {
  const switches = [
    { name: 'kernel.apparmor_restrict_unprivileged_userns', off: '1', on: '0' },
    { name: 'kernel.unprivileged_userns_clone', off: '0', on: '1' },
    { name: 'user.max_user_namespaces', off: '0', on: '15000' },
  ];
  const blocking = switches.find(({ name, off }) => {
    const path = `/proc/sys/${name.replace('.', '/')}`;
    return existsSync(path) && readFileSync(path, 'utf8').trim() === off;
  });
  return blocking ? `Run: sudo sysctl ${blocking.name}=${blocking.on}` : 'A container needs --privileged for them.';
}

async function takenPort(port: number): Promise<string[]> {
  const probe = createServer().listen(port, '127.0.0.1');
  try {
    await once(probe, 'listening');
    await once(probe.close(), 'close');
    return [];
  } catch {
    return [`port ${port} is in use. Set ROLLWRIGHT_SANDBOX_PORT to a free one`];
  }
}
