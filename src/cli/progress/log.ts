import { reference } from '../../base/wording.js';
import type { ProgressEvent, UpgradeState } from '../../rollout/run.js';
import { changeText } from '../render/changes.js';
import { copyText } from '../render/upgrade.js';
import type { Shown } from '../render/verdicts.js';
import { type Addressed, causeHeading, causePlace, withNamespace } from '../render/verdicts.js';
import { type Line, prose, styled } from '../terminal/line.js';

/** Progress as one line for each change. */
export class ProgressLog {
  readonly #states = new Map<string, string>();
  readonly #causes = new Set<string>();
  readonly #namespaces = new Set<string>();

  linesFor(event: ProgressEvent): Line[] {
    switch (event.type) {
      case 'workload':
        return this.#news(event.workload);
      case 'resource':
        return this.#news(event.resource);
      case 'change':
        return [
          prose(
            0,
            changeText(event.change, (object) => this.#name(object)),
          ),
        ];
      case 'pod':
        return [prose(0, `pod/${event.pod.name}: ${event.deleted ? 'Deleted' : event.pod.status}`)];
      case 'upgrade':
        return this.#upgradeNews(event.upgrade);
      // Warnings say the same in words.
      case 'drift':
        return [];
      case 'note':
        return [prose(0, event.message)];
      case 'warning':
        return [prose(0, styled('yellow', 'warning: '), event.message)];
    }
  }

  /** The lag changes all the time, so only a new message or a further tenth of the copy is worth a line. */
  #upgradeNews(upgrade: UpgradeState): Line[] {
    const { name, phase, bytesCopied, bytesTotal } = upgrade;
    const message = upgrade.message.toLowerCase() === phase.toLowerCase() ? '' : upgrade.message;
    const state = [phase, message, Math.floor((10 * (bytesCopied ?? 0)) / (bytesTotal || 1))].join();
    if (this.#states.get(`upgrade/${name}`) === state) return [];
    this.#states.set(`upgrade/${name}`, state);
    const copy = phase === 'Replicating' || phase === 'Prepared' ? copyText(upgrade) : '';
    return [prose(0, styled('bold', phase), message && `: ${message}`, copy && ` (${copy})`)];
  }

  #name(object: Addressed): string {
    if (object.namespace) this.#namespaces.add(object.namespace);
    return this.#namespaces.size > 1 ? withNamespace(object) : reference(object);
  }

  #news(verdict: Shown): Line[] {
    const { outcome, message, revision, causes } = verdict;
    const key = withNamespace(verdict);
    const name = this.#name(verdict);
    const state = outcome === 'progressing' ? message : `${outcome}, ${message}`;
    const before = this.#states.get(key);
    this.#states.set(key, state);
    // A workload that was complete all along has not changed.
    const isNews = before === undefined ? outcome !== 'complete' : before !== state;
    const lines = isNews ? [prose(0, `${name}: ${state}`)] : [];
    for (const cause of causes) {
      const identity = [key, revision, cause.code, cause.container].join(' ');
      if (this.#causes.has(identity)) continue;
      this.#causes.add(identity);
      const place = causePlace(cause);
      lines.push(prose(0, `${name}: `, ...causeHeading(cause), place && ` (${place})`));
    }
    return lines;
  }
}
