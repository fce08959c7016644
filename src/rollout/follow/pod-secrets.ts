import type { Pod, PodSpec, Secret } from 'kubernetes-types/core/v1.js';
import type { Client } from '../../kube/client.js';
import { hasCode } from '../../kube/errors.js';
import { isPathSegment, KNOWN } from '../../kube/resources.js';
import { referencedNames } from '../../verdict/pods/references.js';
import type { Verdict } from '../../verdict/types.js';
import { imagesOf } from '../history.js';
import { isServerError } from '../server-errors.js';

/** The verdict is in, so a server that does not answer must not hold it up for long. */
const RETRY_TIMEOUT = 2000;

/** Teaches the redactor the Secrets that pods read, since their logs, probes and termination messages may quote them. */
export class PodSecrets {
  readonly #reads = new Map<string, Promise<void>>();

  constructor(
    private readonly client: Client,
    private readonly warn: (message: string) => void,
  ) {}

  /** For a verdict with causes. A pod of an older revision, or with an injected sidecar, reads more than the template says. */
  async learnFor({ namespace, name, causes }: Verdict, template: PodSpec | undefined): Promise<void> {
    const pods = causes.flatMap(({ pod }) => pod ?? []);
    if (pods.length === 0) return;
    const learnFromPod = (pod: string) =>
      this.#once(`the Secrets of pod/${pod}`, namespace, async (client) => {
        const collection = { resource: KNOWN.Pod, namespace, fieldSelector: `metadata.name=${pod}` };
        const [found] = (await client.list<Pod>(collection)).items;
        await this.learn(namespace, pod, found?.spec);
      });
    await Promise.all([this.learn(namespace, name, template), ...pods.map(learnFromPod)]);
  }

  async learn(namespace: string, owner: string, spec: PodSpec | undefined): Promise<void> {
    const { redactor } = this.client;
    const read = (name: string) =>
      this.#once(`secret/${name}`, namespace, async (client) => {
        const secret = await client.get<Secret>({ resource: KNOWN.Secret, namespace, name });
        redactor.allow([name]);
        redactor.add(Object.values(secret?.data ?? {}));
      });
    const names = referencedNames(spec, 'Secret').filter(isPathSegment);
    if (names.length === 0) return;
    await this.#once(`the names of ${owner}`, namespace, async () =>
      redactor.allow([namespace, owner, ...imagesOf({ spec })]),
    );
    await Promise.all(names.map(read));
  }

  #once(what: string, namespace: string, read: (client: Client) => Promise<void>): Promise<void> {
    const key = `${namespace}/${what}`;
    const reading =
      this.#reads.get(key) ??
      read(this.client.with({ retryTimeout: RETRY_TIMEOUT })).catch((error: unknown) => {
        if (!isServerError(error)) throw error;
        const why = hasCode(error, 403) ? 'this user may not read it' : error.message;
        this.warn(`the values in ${what} could not be redacted from the pods' output: ${why}`);
      });
    this.#reads.set(key, reading);
    return reading;
  }
}
