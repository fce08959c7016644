import { resolve } from 'node:path';
import { InvalidError } from '../errors.js';

export function isMapping(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** Typed access to one mapping of a kubeconfig. Null and empty mean absent. Errors name a field, never its value. */
export class Fields {
  private readonly values: Record<string, unknown>;

  constructor(
    value: unknown,
    private readonly source: string,
    private readonly folder: string,
    private readonly location = '',
  ) {
    const values = value ?? {};
    if (!isMapping(values)) throw new InvalidError(`${source}: ${location || 'the top level'} must be a mapping`);
    this.values = values;
  }

  keys(): string[] {
    return Object.keys(this.values);
  }

  text(key: string): string | undefined {
    const value = this.values[key] ?? '';
    if (typeof value !== 'string') throw this.invalid(key, 'must be a string (put it in quotes)');
    return value || undefined;
  }

  texts(key: string): string[] {
    return this.list(key).map((value) => {
      if (value !== null && typeof value !== 'string') throw this.invalid(key, 'must be a list of strings');
      return value ?? '';
    });
  }

  flag(key: string): boolean {
    const value = this.values[key] ?? false;
    if (typeof value === 'boolean') return value;
    // kubectl reads YAML 1.1, where these words are booleans.
    if (typeof value === 'string' && /^(y|yes|on|n|no|off)$/i.test(value)) return /^(y|on)/i.test(value);
    throw this.invalid(key, 'must be true or false');
  }

  path(key: string): string | undefined {
    const path = this.text(key);
    return path && resolve(this.folder, path);
  }

  base64(key: string): string | undefined {
    const encoded = this.text(key)?.replace(/\s/g, '');
    if (!encoded) return undefined;
    if (!/^[A-Za-z0-9+/]+={0,2}$/.test(encoded)) throw this.invalid(key, 'must be base64');
    return Buffer.from(encoded, 'base64').toString();
  }

  raw(key: string): unknown {
    return this.values[key] ?? undefined;
  }

  child(key: string): Fields {
    return new Fields(this.values[key], this.source, this.folder, this.locate(key));
  }

  children(key: string): Fields[] {
    return this.list(key).map((value, at) => new Fields(value, this.source, this.folder, `${this.locate(key)}[${at}]`));
  }

  invalid(key: string, problem: string): InvalidError {
    return new InvalidError(`${this.source}: ${this.locate(key)} ${problem}`);
  }

  private list(key: string): unknown[] {
    const value = this.values[key] ?? [];
    if (!Array.isArray(value)) throw this.invalid(key, 'must be a list');
    return value;
  }

  private locate(key: string): string {
    return this.location ? `${this.location}.${key}` : key;
  }
}
