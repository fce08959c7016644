// npm's `prepare` step: builds dist/. It is JavaScript, as it may run before any tool is installed.
import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, realpathSync, unlinkSync } from 'node:fs';
import { join } from 'node:path';

const { npm_execpath, npm_package_name, npm_config_global, npm_config_location } = process.env;

/** npm hands its flags down in the environment, but those of the install or pack at hand do not apply here. */
function npm(...args) {
  const flags = ['--global=false', '--location=project', '--dry-run=false', '--json=false'];
  const options = { encoding: 'utf8', stdio: ['ignore', 'pipe', 'inherit'] };
  return execFileSync(process.execPath, [npm_execpath, ...flags, ...args], options).trim();
}

/**
 * For `npm install --global GIT_URL`, npm links its temporary clone into the global folder where it means to install
 * the clone's tools (https://github.com/npm/cli/issues/8440). It would then unpack through that link, and delete the
 * clone with the package in it.
 */
function unlinkClone() {
  const installed = join(npm('root', '--global'), npm_package_name);
  if (!existsSync(installed) || realpathSync(installed) !== realpathSync('.')) return;
  unlinkSync(installed);
  mkdirSync(installed);
}

const isNpmsClone = /_cacache.tmp.git-clone/.test(process.cwd());
if (isNpmsClone && (npm_config_global === 'true' || npm_config_location === 'global')) unlinkClone();

// npm prepares its clone of a git URL twice.
if (!(isNpmsClone && existsSync('dist'))) {
  if (!existsSync('node_modules/tsx')) npm('ci', '--include=dev', '--ignore-scripts', '--no-audit', '--no-fund');
  execFileSync(process.execPath, ['--import', 'tsx', 'scripts/build.ts'], { stdio: 'inherit' });
}
