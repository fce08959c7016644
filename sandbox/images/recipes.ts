import { appendFile, copyFile, symlink, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { SandboxError } from '../errors.js';
import { installFromConda, installFromDebian } from '../packages.js';
import { buildBitnamiKeyValue, buildBitnamiPostgres } from './bitnami.js';
import { addLibraries, addPrograms, debianLibraryFolder } from './conda-programs.js';
import { buildInfinispan } from './infinispan.js';
import { buildOperator } from './operator.js';
import { buildPostgres } from './postgres.js';

interface Workbench {
  tag: string;
  /** The image's file system. It starts with busybox in /bin, and an empty /data to work in. */
  root: string;
  /** For `installFromConda`. */
  cache: string;
}

interface Recipe {
  usage: string;
  tags: RegExp;
  build(workbench: Workbench): Promise<{
    command: string[];
    entrypoint?: string[];
    user?: string;
    workingDir?: string;
    env?: Record<string, string>;
  }>;
}

// A container's first process ignores SIGTERM unless it has a handler.
const IDLE = 'trap exit TERM; while :; do sleep 3600 & wait; done';
const idle = async () => ({ command: ['sh', '-c', IDLE] });

/** Puts a program from the /usr/sbin of a Debian package in the image's /bin, with its libraries. */
async function addDebianProgram(root: string, cache: string, debianPackage: string, name: string): Promise<void> {
  const unpacked = await installFromDebian(cache, [debianPackage], {});
  const program = join(unpacked, 'usr/sbin', name);
  await copyFile(program, join(root, 'bin', name));
  await addLibraries(root, unpacked, program, debianLibraryFolder(unpacked));
}

function keyValueServer(name: 'redis' | 'valkey'): Recipe {
  return {
    usage: `${name}:VERSION`,
    tags: /^\d+\.\d+\.\d+(-search)?$/,
    async build({ tag, root, cache }) {
      const [version, variant] = tag.split('-');
      const prefix = await installFromConda(cache, [`${name}-server=${version}`], {});
      await addPrograms(root, prefix, [`${name}-server`, `${name}-cli`]);
      if (variant) {
        const unpacked = await installFromDebian(cache, ['redis-redisearch'], {});
        const module = join(unpacked, 'usr/lib/redis/modules/redisearch.so');
        await copyFile(module, join(root, 'lib/redisearch.so'));
        await addLibraries(root, unpacked, module);
      }
      // Valkey's own images answer to Redis's names too.
      if (name === 'valkey') {
        for (const part of ['server', 'cli']) await symlink(`valkey-${part}`, join(root, `bin/redis-${part}`));
      }
      return { command: [`${name}-server`, '--protected-mode', 'no'] };
    },
  };
}

function bitnamiKeyValueServer(name: 'redis' | 'valkey'): Recipe {
  return {
    usage: `bitnami/${name}:VERSION`,
    tags: /^\d+\.\d+\.\d+$/,
    build: ({ tag, root, cache }) => buildBitnamiKeyValue(root, cache, name, tag),
  };
}

const RECIPES: Record<string, Recipe> = {
  pause: { usage: 'pause:1', tags: /^1$/, build: idle },
  busybox: { usage: 'busybox:1', tags: /^1$/, build: idle },
  web: {
    usage: 'web:N',
    tags: /^\d+$/,
    async build({ tag, root }) {
      await writeFile(join(root, 'data/index.html'), `v${tag}\n`);
      return { command: ['sh', '-c', `httpd -p 8080 -h /data; ${IDLE}`] };
    },
  },
  prometheus: {
    usage: 'prometheus:2',
    tags: /^2$/,
    async build({ root, cache }) {
      // It loads no library.
      const prefix = await installFromConda(cache, ['prometheus=2'], {});
      await copyFile(join(prefix, 'bin/prometheus'), join(root, 'bin/prometheus'));
      return { command: ['prometheus', '--config.file=/etc/prometheus/prometheus.yml'] };
    },
  },
  rollwright: { usage: 'rollwright:TAG', tags: /^\w[\w.-]*$/, build: ({ root }) => buildOperator(root) },
  redis: keyValueServer('redis'),
  valkey: keyValueServer('valkey'),
  postgres: {
    usage: 'postgres:VERSION',
    tags: /^\d+\.\d+$/,
    build: ({ tag, root, cache }) => buildPostgres(root, cache, tag),
  },
  'bitnami/redis': bitnamiKeyValueServer('redis'),
  'bitnami/valkey': bitnamiKeyValueServer('valkey'),
  'bitnami/postgresql': {
    usage: 'bitnami/postgresql:VERSION',
    tags: /^\d+\.\d+$/,
    build: ({ tag, root, cache }) => buildBitnamiPostgres(root, cache, tag),
  },
  pgbouncer: {
    usage: 'pgbouncer:1',
    tags: /^1$/,
    async build({ root, cache }) {
      await addDebianProgram(root, cache, 'pgbouncer', 'pgbouncer');
      await appendFile(join(root, 'etc/passwd'), 'pgbouncer:x:70:70::/:/bin/sh\n');
      // PgBouncer refuses to run as root.
      return { command: ['pgbouncer', '/etc/pgbouncer/pgbouncer.ini'], user: '70' };
    },
  },
  'registry.k8s.io/build-image/distroless-iptables': {
    usage: 'registry.k8s.io/build-image/distroless-iptables:VERSION',
    tags: /^v[\d.]+$/,
    async build({ root, cache }) {
      await addDebianProgram(root, cache, 'nftables', 'nft');
      return idle();
    },
  },
  infinispan: {
    usage: 'infinispan:VERSION',
    tags: /^\d+\.\d+\.\d+(\.Final)?$/,
    build: ({ tag, root, cache }) => buildInfinispan(root, cache, tag),
  },
};

export const PRELOADED_IMAGES = ['pause:1', 'busybox:1', 'web:1', 'web:2', 'web:3'];

export function recipeFor(image: string): { recipe: Recipe; tag: string } {
  for (const [name, recipe] of Object.entries(RECIPES)) {
    const tag = image.slice(name.length + 1);
    if (image.startsWith(`${name}:`) && recipe.tags.test(tag)) return { recipe, tag };
  }
  const known = Object.values(RECIPES).map(({ usage }) => usage);
  throw new SandboxError(`no recipe for the image "${image}"; the sandbox can build ${known.join(', ')}`);
}
