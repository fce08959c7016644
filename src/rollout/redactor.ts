import type { Verdict } from '../verdict/types.js';
import type { ProgressEvent } from './run.js';

const MASK = '[redacted]';
/** Anything shorter turns up in ordinary words and numbers. */
const SHORTEST = 4;
const COMMONPLACE = /^(true|false|null|none)$/i;

/** Keeps the values of known Secrets out of text that came from the cluster or from a check. */
export class Redactor {
  #values: string[] = [];

  /** Takes the values as a Secret's `data` holds them. Text that is part of one of the `names` is not kept secret. */
  add(encodedValues: readonly string[], names: string): void {
    const forms = encodedValues.flatMap((encoded) => {
      const value = Buffer.from(encoded, 'base64').toString();
      const lines = value.includes('\n') ? value.split('\n').map((line) => line.trim()) : [];
      const longLines = lines.filter((line) => line.length >= 2 * SHORTEST);
      return [encoded, value.trim(), JSON.stringify(value.trim()).slice(1, -1), ...longLines];
    });
    const secret = forms.filter((form) => form.length >= SHORTEST && !COMMONPLACE.test(form) && !names.includes(form));
    this.#values = [...new Set([...this.#values, ...secret])].sort((a, b) => b.length - a.length);
  }

  text(text: string): string {
    return this.#values.reduce(
      (rest, value) => (value.length > rest.length ? rest : rest.replaceAll(value, MASK)),
      text,
    );
  }

  verdict(verdict: Verdict): Verdict {
    if (this.#values.length === 0) return verdict;
    const causes = verdict.causes.map((cause) => ({
      ...cause,
      message: this.text(cause.message),
      ...(cause.logs && { logs: cause.logs.map((line) => this.text(line)) }),
    }));
    return { ...verdict, message: this.text(verdict.message), causes };
  }

  event(event: ProgressEvent): ProgressEvent {
    switch (event.type) {
      case 'workload':
        return { ...event, workload: this.verdict(event.workload) };
      case 'change':
        return event.change.diff
          ? { ...event, change: { ...event.change, diff: this.text(event.change.diff) } }
          : event;
      case 'note':
      case 'warning':
        return { ...event, message: this.text(event.message) };
      case 'pod':
        return event;
    }
  }
}
