// Controllers make up their own phases and reasons, but from few words.
import type { HealthState } from './types.js';

const pattern = (words: string) => new RegExp(`\\b(${words.trim().split(/\s+/).join('|')})\\b`);

/** In the order in which they decide: `UpdateFailed` is a failure, and `DeployedNotReady` is not ready. */
const MEANINGS: readonly [HealthState, RegExp][] = [
  [
    'failed',
    pattern(`fail(ed|ure|ures|ing)? err(or|ors|ored)? exception invalid degraded unhealthy rejected denied forbidden
      unauthorized aborted stalled broken fatal unrecoverable crash(ed)? exceeded timeout timed.out conflict(ed)?
      unsupported misconfigured non.?compliant lost red not.found`),
  ],
  ['suspended', pattern('paused suspended stopped hibernated')],
  [
    'progressing',
    pattern(`not un(ready|available) pending progress(ing)? waiting queued scheduled yellow creating updating upgrading
      provisioning initiali[sz]ing reconciling deploying installing (re)?starting stopping pausing resuming scaling resizing
      expanding migrating applying preparing processing syncing configuring bootstrapping restoring recovering promoting
      finali[sz]ing rolling deleting terminating`),
  ],
  [
    'ready',
    pattern(`ready healthy available running active succeeded success(ful|fully)? complete(d)? bound deployed established
      provisioned installed accepted valid applied synced reconciled initiali[sz]ed operational compliant online ok green`),
  ],
];

/** What a phase, a reason or a condition's type means, whether it is written `UpdateFailed`, `UPDATE_FAILED` or as a sentence. */
export function meaningOf(text: string): HealthState | undefined {
  const words = text
    .slice(0, 200)
    .replace(/([a-z])([A-Z])|([A-Z])([A-Z][a-z])/g, '$1$3 $2$4')
    .replaceAll('_', ' ')
    .toLowerCase();
  return MEANINGS.find(([, known]) => known.test(words))?.[0];
}
