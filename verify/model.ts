export interface Move<State> {
  /** Who makes it. */
  actor: string;
  /** For a person who reads a trace. */
  label: string;
  to: State;
}

/** What must hold of some facts. */
export interface Properties<Facts> {
  /** In every state, by name. */
  always: Readonly<Record<string, (facts: Facts) => boolean>>;
  /** From some point on for good, in every fair run. */
  eventuallyAlways(facts: Facts): boolean;
}

/**
 * A finite system. Faults and changes of mind draw on a budget in the state, so in every run they stop, and no cycle holds one.
 */
export interface Model<State, Facts> {
  initial: State;
  /** Works out what `moves` and `facts` need for this state and cannot wait for. */
  prepare?(state: State): Promise<unknown> | undefined;
  /** Always the same, in the same order, for states with the same key. */
  moves(state: State): Move<State>[];
  key(state: State): string;
  /** An actor of these that can move for ever does move at last. The others may stop at any time. */
  fair: readonly string[];
  facts(state: State): Facts;
  properties: Properties<Facts>;
  /** One line on a state, for the end of a trace. */
  describe(state: State): string;
}

export interface Violation {
  property: string;
  /** A shortest way there from the initial state. */
  trace: string[];
  /** Where it never settles: a fair cycle from the end of the trace. Empty where nothing more happens. */
  cycle?: string[];
  end: string;
}

export interface Result {
  states: number;
  transitions: number;
  violation?: Violation;
}

/** One run of the checker. With `mistake` it is of a faulty variant, which must break that property. */
export interface Check {
  name: string;
  bounds: string;
  mistake?: { breaks: string };
  /** It takes minutes, so `npm test` leaves it to `npm run verify`. */
  isLong?: boolean;
  run(): Result | Promise<Result>;
}
