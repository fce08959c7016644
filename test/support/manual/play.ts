// Plays lines of the manual in a shell, in a test's namespace and folder.
import assert from 'node:assert/strict';
import { symlinkSync } from 'node:fs';
import { join, resolve } from 'node:path';
import type { Cluster } from '../cluster.js';
import type { Files } from '../files.js';
import { test } from '../fixture.js';

interface Line {
  /** As the manual has it. Only the namespace `shop` is replaced, by the test's own. */
  shown: string;
  stdin?: string;
  /** What stdout and stderr must hold. */
  prints: RegExp;
  /** The exit codes that are right. Default: 0. */
  exits?: number[];
  /** For a command that goes on beside the next ones. */
  runsOn?: true;
}

/** Sets the stage for a line, or checks what one left. `sh` insists on exit code 0. */
type Aside = (stage: { cluster: Cluster; files: Files; sh(line: string): Promise<string> }) => unknown;

export type Scene = (Line | Aside)[];

/** The last flag wins. These only cut waits short, and keep the operator off a port that may be taken. */
const launcher = (executable: string) => `#!/bin/sh
case $1 in
  status | undo | abort | restart | resume | upgrade) set -- "$@" --stable-for 0s ;;
  deploy) case $* in *manual) set -- "$@" --stable-for 0s ;; *) set -- "$@" --stable-for 0s --hold 1s ;; esac ;;
  operator) set -- "$@" --listen 127.0.0.1:0 ;;
esac
exec node '${executable}' "$@"
`;

export const linesOf = (scene: Scene) => scene.flatMap((step) => (typeof step === 'function' ? [] : [step.shown]));

export function play(name: string, scene: Scene) {
  test(name, { timeout: 400_000 }, async ({ cluster, files, shell, rollwright }) => {
    files.write('bin/rollwright', launcher(rollwright.executable), 0o700);
    for (const folder of ['examples', 'demo']) symlinkSync(resolve(folder), join(files.dir, folder));
    const env = { PATH: `${join(files.dir, 'bin')}:${shell.env.PATH}` };
    const start = (line: string, stdin?: string) =>
      shell.start(['bash', '-c', line.replace(/(?<=(-n|--serviceaccount) )shop\b/g, cluster.namespace)], {
        env,
        stdin,
      });

    async function sh(line: string, { exits = [0], stdin }: Pick<Line, 'exits' | 'stdin'> = {}) {
      const { code, stdout, stderr } = await start(line, stdin).finished;
      assert.ok(exits.includes(code), `${line} ended with ${code}\n${stderr}${stdout}`);
      return stderr + stdout;
    }

    for (const step of scene) {
      if (typeof step === 'function') await step({ cluster, files, sh });
      else if (step.runsOn) await start(`exec ${step.shown}`).printed(step.prints);
      else {
        const output = await sh(step.shown, step);
        assert.match(output, step.prints, `${step.shown} did not print ${step.prints}\n${output}`);
      }
    }
  });
}
