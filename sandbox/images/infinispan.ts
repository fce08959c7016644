import { existsSync } from 'node:fs';
import { copyFile, cp, mkdir, symlink, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { installFromConda, installOnce } from '../packages.js';
import { run } from '../run.js';
import { addLibraries, addPrograms } from './conda-programs.js';

/** The compiler lets a test run a Hot Rod client from its source. */
const MODULES =
  'java.se,jdk.compiler,jdk.crypto.ec,jdk.management,jdk.naming.dns,jdk.net,jdk.security.auth,jdk.unsupported,jdk.zipfs';
/** Debian keeps the machine's own authorities here, and conda's Java does not know them. */
const AUTHORITIES = '/etc/ssl/certs/java/cacerts';

const LOGGING = `<Configuration><Appenders><Console name="out"><PatternLayout pattern="%d %p %m%n"/></Console></Appenders>
<Loggers><Root level="INFO"><AppenderRef ref="out"/></Root></Loggers></Configuration>`;

function pom(version: string): string {
  // Before 16, the classes that start the server are a jar of their own.
  const dependencies = ['', ...(Number.parseInt(version, 10) < 16 ? ['loader'] : [])].map(
    (classifier) => `<dependency><groupId>org.infinispan</groupId><artifactId>infinispan-server-runtime</artifactId>
<version>${version}</version><classifier>${classifier}</classifier></dependency>`,
  );
  return `<project><modelVersion>4.0.0</modelVersion><groupId>sandbox</groupId><artifactId>server</artifactId>
<version>1</version><dependencies>${dependencies.join('')}</dependencies></project>`;
}

function fetchServer(cache: string, tools: string, version: string): Promise<string> {
  return installOnce(cache, [`infinispan=${version}`], {}, async (prefix) => {
    await mkdir(prefix);
    await writeFile(join(prefix, 'pom.xml'), pom(version));
    const trust = existsSync(AUTHORITIES) ? `-Djavax.net.ssl.trustStore=${AUTHORITIES}` : '';
    const env = {
      ...process.env,
      JAVA_HOME: join(tools, 'lib/jvm'),
      MAVEN_OPTS: `${trust} ${process.env.MAVEN_OPTS ?? ''}`,
    };
    const goal = ['dependency:copy-dependencies', '-DincludeScope=runtime', '-DoutputDirectory=lib'];
    const repository = `-Dmaven.repo.local=${join(cache, 'maven')}`;
    await run([join(tools, 'bin/mvn'), '--batch-mode', '--quiet', repository, ...goal], { cwd: prefix, env });
  });
}

/** The standalone server, from its jars on Maven Central, in the layout of the official image. */
export async function buildInfinispan(root: string, cache: string, version: string) {
  const tools = await installFromConda(cache, ['openjdk=21', 'maven'], {});
  const runtime = await installOnce(cache, ['java-runtime', MODULES], {}, async (prefix) => {
    await run([
      join(tools, 'lib/jvm/bin/jlink'),
      '--add-modules',
      MODULES,
      '--generate-cds-archive',
      '--output',
      prefix,
    ]);
  });
  await cp(runtime, join(root, 'lib/jvm'), { recursive: true });
  for (const file of ['bin/java', 'lib/server/libjvm.so', 'lib/libnet.so', 'lib/libnio.so', 'lib/libzip.so'])
    await addLibraries(root, tools, join(tools, 'lib/jvm', file));
  await symlink('/lib/jvm/bin/java', join(root, 'bin/java'));

  await addPrograms(root, '/', ['bash']);

  const home = join(root, 'opt/infinispan');
  await cp(join(await fetchServer(cache, tools, version), 'lib'), join(home, 'lib'), { recursive: true });
  for (const folder of ['conf', 'data', 'lib', 'log']) await mkdir(join(home, 'server', folder), { recursive: true });
  await writeFile(join(home, 'server/conf/log4j2.xml'), LOGGING);
  await copyFile(new URL('infinispan.sh', import.meta.url), join(home, 'launch.sh'));
  return { entrypoint: ['sh', '/opt/infinispan/launch.sh'], command: [], env: { LANG: 'C.UTF-8' } };
}
