import { type Alias, isAlias, isScalar, isSeq, type ParsedNode, type Scalar, type YAMLMap, type YAMLSeq } from 'yaml';
import type { Json, JsonMap } from '../../base/json.js';
import { isMap } from '../../base/json.js';
import {
  invalidAt,
  type Outline,
  type Parsed,
  type Path,
  type Place,
  partOf,
  repeatedKey,
  setField,
  startingAt,
} from '../document.js';
import { type InputLimits, MAX_DEPTH, TOO_DEEP } from '../limits.js';
import { holdsChartTemplate, UNRENDERED } from '../templates.js';
import { exactNumber, INEXACT, keyText, type Resolved, resolvePlain, resolveTagged } from './scalars.js';
import { parseSyntax, type SyntaxTree } from './syntax.js';

export interface YamlContext {
  place: Place;
  budget: InputLimits;
  /** Some bytes were not UTF-8 and became U+FFFD, which only a comment can afford. */
  damaged: boolean;
  /** Helm takes the last of a repeated key, and many charts render one. */
  lastKeyWins: boolean;
}

/** A value with the size and height it has once its aliases are expanded. */
interface Measured extends Parsed {
  bytes: number;
  height: number;
}

/** Counted for each value, so that many empty ones weigh something too. */
const VALUE_BYTES = 8;

export function parseYaml(text: string, firstLine: number, context: YamlContext): Parsed {
  return new Resolver(parseSyntax(text, firstLine, context.place), context).document(firstLine);
}

class Resolver {
  private readonly anchors = new Map<string, { node: ParsedNode; resolved?: Measured }>();
  private readonly path: Path = [];

  constructor(
    private readonly tree: SyntaxTree,
    private readonly context: YamlContext,
  ) {}

  document(line: number): Parsed {
    const { value, outline } = this.value(this.tree.root, line);
    // Aliases share their anchor's value until all limits have held. Callers change objects, so copy them apart.
    return { value: this.anchors.size > 0 ? JSON.parse(JSON.stringify(value)) : value, outline };
  }

  private refuse(line: number, problem: string): Error {
    return invalidAt(this.context.place(line), problem);
  }

  private value(node: ParsedNode | null, parentLine: number): Measured {
    if (!node) return { value: null, outline: parentLine, bytes: VALUE_BYTES, height: 0 };
    const line = this.tree.lineAt(node.range[0]);
    if (isAlias(node)) return this.alias(node, line);
    const anchor: { node: ParsedNode; resolved?: Measured } = { node };
    if (node.anchor) this.anchors.set(node.anchor, anchor);
    if (isScalar(node)) anchor.resolved = this.scalar(node, line);
    else if (this.path.length >= MAX_DEPTH) throw this.refuse(line, TOO_DEEP);
    else anchor.resolved = isSeq(node) ? this.list(node, line) : this.map(node, line);
    return anchor.resolved;
  }

  private alias(node: Alias, line: number): Measured {
    const anchor = this.anchors.get(node.source);
    if (!anchor) {
      throw this.refuse(
        line,
        'this alias has no anchor above it in the same document; quote a value that starts with *',
      );
    }
    const { resolved } = anchor;
    if (!resolved) throw this.refuse(line, 'this alias is inside its own anchor, so it would never end');
    if (this.path.length + resolved.height > MAX_DEPTH) throw this.refuse(line, TOO_DEEP);
    const problem = 'aliases expand the input past 64 MiB; use fewer of them';
    this.context.budget.spendBytes(resolved.bytes, this.context.place(line), problem);
    return { ...resolved, outline: startingAt(line, resolved.outline) };
  }

  private resolve(node: Scalar, line: number): Resolved {
    const text = node.source ?? '';
    if (this.context.damaged && text.includes('\ufffd')) {
      throw this.refuse(line, 'this text is not valid UTF-8; save the file as UTF-8');
    }
    if (node.type === 'PLAIN' && holdsChartTemplate(text)) throw this.refuse(line, UNRENDERED);
    if (!node.tag) return node.type === 'PLAIN' ? resolvePlain(text) : text;
    const value = resolveTagged(text, node.tag);
    if (value === undefined) throw this.refuse(line, 'the value does not fit its tag; correct it, or remove the tag');
    return value;
  }

  private scalar(node: Scalar, line: number): Measured {
    const resolved = this.resolve(node, line);
    const value = typeof resolved === 'bigint' ? exactNumber(resolved, this.path) : resolved;
    if (value === undefined) throw this.refuse(line, INEXACT);
    if (typeof value === 'number' && !Number.isFinite(value)) {
      throw this.refuse(line, 'JSON has no infinite or undefined numbers; put the value in quotes');
    }
    // -0 is sent as 0, and must compare equal to what comes back.
    return {
      value: value === 0 ? 0 : value,
      outline: line,
      bytes: VALUE_BYTES + (node.source?.length ?? 0),
      height: 0,
    };
  }

  private key(node: ParsedNode, line: number): string {
    const target = isAlias(node) ? this.anchors.get(node.source)?.node : node;
    if (isAlias(node) || node.anchor) this.value(node, line);
    const key = isScalar(target) ? this.resolve(target, line) : null;
    if (key === null) throw this.refuse(line, 'a key cannot be null, a list or a map; put it in quotes');
    return keyText(key);
  }

  private list(node: YAMLSeq.Parsed, line: number): Measured {
    const value: Json[] = [];
    const parts: Outline[] = [];
    const list = { value, outline: { line, parts }, bytes: VALUE_BYTES, height: 1 };
    for (const child of node.items) {
      const item = this.valueAt(value.length, child, line, list);
      value.push(item.value);
      parts.push(item.outline);
    }
    return list;
  }

  private map(node: YAMLMap.Parsed, line: number): Measured {
    const value: JsonMap = {};
    const parts: Record<string, Outline> = {};
    const map = { value, outline: { line, parts }, bytes: VALUE_BYTES, height: 1 };
    const written = new Map<string, number>();
    for (const pair of node.items) {
      const keyLine = this.tree.lineAt(pair.key.range[0]);
      const key = this.key(pair.key, keyLine);
      const isMerge = key === '<<' && isScalar(pair.key) && pair.key.type === 'PLAIN' && !pair.key.tag?.endsWith('str');
      const first = isMerge || this.context.lastKeyWins ? undefined : written.get(key);
      if (first !== undefined) throw this.refuse(keyLine, repeatedKey(key, this.path, first));
      const field = this.valueAt(key, pair.value, keyLine, map);
      map.bytes += key.length;
      if (!isMerge) written.set(key, keyLine);
      // Against the YAML specification, go-yaml lets a merge override the keys written above it.
      for (const [name, part] of isMerge ? this.merged(field, keyLine) : [[key, field] as const]) {
        setField(value, name, part.value);
        setField(parts, name, isMerge ? part.outline : startingAt(keyLine, part.outline));
      }
    }
    return map;
  }

  /** The fields that `<<` brings in, weakest first. */
  private merged({ value, outline }: Parsed, line: number): [string, Parsed][] {
    const sources = Array.isArray(value)
      ? value.map((item, index) => ({ value: item, outline: partOf(outline, index) }))
      : [{ value, outline }];
    return sources.reverse().flatMap((source) => {
      if (!isMap(source.value)) throw this.refuse(line, '"<<" needs a map, or a list of maps, to merge');
      return Object.entries(source.value).map(([key, field]): [string, Parsed] => [
        key,
        { value: field ?? null, outline: partOf(source.outline, key) },
      ]);
    });
  }

  private valueAt(key: string | number, node: ParsedNode | null, line: number, parent: Measured): Measured {
    this.path.push(key);
    const child = this.value(node, line);
    this.path.pop();
    parent.bytes += child.bytes;
    parent.height = Math.max(parent.height, child.height + 1);
    return child;
  }
}
