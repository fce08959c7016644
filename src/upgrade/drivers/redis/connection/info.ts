/** A server's answer to INFO. */
export class Info {
  readonly #fields = new Map<string, string>();
  readonly modules: string[] = [];

  constructor(reply: unknown) {
    for (const [, name = '', value = ''] of String(reply).matchAll(/^([^#:\r\n]+):(.*)$/gm)) {
      if (name === 'module') this.modules.push(attribute(value, 'name'));
      else this.#fields.set(name, value);
    }
  }

  text(name: string): string {
    return this.#fields.get(name) ?? '';
  }

  number(name: string): number {
    return Number(this.text(name));
  }

  get isPrimary(): boolean {
    return this.text('role') === 'master';
  }

  get isLinkUp(): boolean {
    return this.text('master_link_status') === 'up';
  }

  get isLoading(): boolean {
    return this.number('loading') === 1 || this.number('async_loading') === 1;
  }

  /** Names the history that its data belongs to. */
  get replicationId(): string {
    return this.text('master_replid');
  }

  /** How much of that history it has applied. */
  get offset(): number {
    return this.number('master_repl_offset');
  }

  get hasKeys(): boolean {
    return this.#matching(/^db\d+$/).some(([, value]) => attribute(value, 'keys') !== '0');
  }

  get replicaAddresses(): string[] {
    return this.#matching(/^slave\d+$/).map(([, value]) => attribute(value, 'ip'));
  }

  /** Whether a replica has asked it for a full sync that has not begun. */
  get hasWaitingReplica(): boolean {
    return this.#matching(/^slave\d+$/).some(([, value]) => attribute(value, 'state') === 'wait_bgsave');
  }

  /** Those that have succeeded at least once since it started, in lower case. */
  get commandsRun(): string[] {
    return this.#matching(/^cmdstat_/)
      .filter(([, value]) => Number(attribute(value, 'calls')) > Number(attribute(value, 'failed_calls')))
      .map(([name]) => name.slice('cmdstat_'.length).toLowerCase());
  }

  isReplicaOf(host: string | undefined, port: number): boolean {
    return !this.isPrimary && this.text('master_host') === host && this.number('master_port') === port;
  }

  #matching(pattern: RegExp): [string, string][] {
    return [...this.#fields].filter(([name]) => pattern.test(name));
  }
}

function attribute(value: string, name: string): string {
  const found = value.split(',').find((pair) => pair.startsWith(`${name}=`));
  return found?.slice(name.length + 1) ?? '';
}
