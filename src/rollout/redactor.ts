import type { Verdict } from '../verdict/types.js';
import type { ProgressEvent } from './run.js';

export const MASK = '[redacted]';
/** Anything shorter turns up in ordinary words and numbers. */
const SHORTEST = 4;
const COMMONPLACE = /^(true|false|null|none)$/i;

/** Programs quote one line of a file, or the password out of a URL, a setting or a JSON document. */
function partsOf(value: string): string[] {
  const lines = value.split('\n').map((line) => line.trim());
  const passwords = [
    /:\/\/[^\s:/@]*:([^\s/@]+)@/g,
    /(?:password|passwd|secret|token|key|auth)["']?[ \t]*[:=][ \t]*["']?([^\s"',;&]+)/gi,
  ].flatMap((pattern) => [...value.matchAll(pattern)].map(([, password = '']) => password));
  return [...lines.filter((line) => line.length >= 2 * SHORTEST), ...passwords];
}

/** As it is, and as JSON, Go's JSON, YAML and a URL write it. */
function spellingsOf(text: string): string[] {
  const json = JSON.stringify(text).slice(1, -1);
  const goJson = json.replace(/[<>&]/g, (character) => `\\u00${character.charCodeAt(0).toString(16)}`);
  return [text, json, goJson, text.replaceAll("'", "''"), encodeURIComponent(text)];
}

/** Keeps the values of known Secrets out of text that came from the cluster or from a check. */
export class Redactor {
  #values: string[] = [];

  /** Takes the values as a Secret's `data` holds them. Text that is part of one of the `names` is not kept secret. */
  add(encodedValues: readonly string[], names: string): void {
    const forms = encodedValues.flatMap((encoded) => {
      const value = Buffer.from(encoded, 'base64').toString().trim();
      return [encoded, ...[value, ...partsOf(value)].flatMap(spellingsOf)];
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
      case 'upgrade':
        return event;
    }
  }
}
