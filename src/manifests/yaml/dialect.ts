import { CST, Lexer } from 'yaml';

type LexerStep = (this: { indentNext: number }) => Generator<string, string | null>;
type LexerSteps = Record<'parseQuotedScalar' | 'parseFlowCollection', LexerStep>;

function ignoringIndentation(step: LexerStep): LexerStep {
  return function* () {
    const { indentNext } = this;
    this.indentNext = 0;
    const next = yield* step.call(this);
    this.indentNext = indentNext;
    return next;
  };
}

/** go-yaml ignores indentation inside quotes and brackets, and people's files rely on it. `yaml` has no such option,
 * so two private methods of its lexer are replaced, and package.json pins its version. */
const LENIENT_STEPS: LexerSteps = {
  parseQuotedScalar: ignoringIndentation((Lexer.prototype as unknown as LexerSteps).parseQuotedScalar),
  parseFlowCollection: ignoringIndentation((Lexer.prototype as unknown as LexerSteps).parseFlowCollection),
};

/** Cuts text into tokens where go-yaml does, which differs from YAML 1.2 in a few places. */
export function* lexLikeKubectl(text: string): Generator<string> {
  let offset = 0;
  let atScalar = false;
  // Lexemes that a correction has replaced. Before a comma the lexer adds an empty scalar.
  let replaced: string[] = [];
  const endsItem = (index: number) => text[index] === ',' || text[index] === ']' || text[index] === '}';
  for (const lexeme of Object.assign(new Lexer(), LENIENT_STEPS as object).lex(text)) {
    if (lexeme !== CST.SCALAR && lexeme !== CST.DOCUMENT && lexeme !== CST.FLOW_END) offset += lexeme.length;
    if (lexeme === replaced.shift()) continue;
    replaced = [];
    if (atScalar) {
      // `[cp, a, host:]` ends in text, not in a map.
      const hasColon = text[offset] === ':' && endsItem(offset + 1) && !lexeme.endsWith('\n') && lexeme !== '';
      if (hasColon) replaced = [':', CST.SCALAR, ''];
      yield hasColon ? `${lexeme}:` : lexeme;
    } else if (lexeme === '-' && endsItem(offset)) {
      // So does `[cat, -]`.
      replaced = [CST.SCALAR, ''];
      yield* [CST.SCALAR, lexeme];
    } else if (lexeme[0] === '"' && lexeme.includes("\\'")) {
      yield lexeme.replace(/\\./g, (escaped) => (escaped === "\\'" ? "'" : escaped));
    } else yield lexeme;
    atScalar = lexeme === CST.SCALAR;
  }
}
