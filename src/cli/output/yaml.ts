import { Document, Scalar, visit } from 'yaml';
import { escapeQuoted, isHarmless } from '../terminal/escape.js';

/** Laid out as kubectl does. Text that would be unsafe to print is quoted and escaped, so that it keeps its value. */
export function toYaml(value: object): string {
  // Quoting by YAML 1.1, which Kubernetes reads, keeps "on" and "no" strings.
  const document = new Document(value, { compat: 'yaml-1.1', sortMapEntries: true, aliasDuplicateObjects: false });
  visit(document, {
    Scalar(_, node) {
      if (typeof node.value === 'string' && !isHarmless(node.value)) node.type = Scalar.QUOTE_DOUBLE;
    },
  });
  const layout = { indentSeq: false, lineWidth: 0, doubleQuotedAsJSON: true };
  return escapeQuoted(document.toString(layout));
}
