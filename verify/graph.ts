export interface Edge {
  to: number;
  /** Its place among the moves of the state that it leaves. */
  move: number;
  /** Its actor's bit, or 0 for one that is not fair. */
  actor: number;
}

/** States by their numbers, with their edges packed, since there are millions. */
export class Graph {
  readonly #starts = [0];
  readonly #targets: number[] = [];
  readonly #actors: number[] = [];

  get size(): number {
    return this.#starts.length - 1;
  }

  get edgeCount(): number {
    return this.#targets.length;
  }

  /** States are added in the order of their numbers. */
  add(edges: readonly Omit<Edge, 'move'>[]): void {
    for (const { to, actor } of edges) {
      this.#targets.push(to);
      this.#actors.push(actor);
    }
    this.#starts.push(this.#targets.length);
  }

  edges(state: number): Edge[] {
    const start = this.#starts[state] ?? 0;
    return this.#targets
      .slice(start, this.#starts[state + 1])
      .map((to, move) => ({ to, move, actor: this.#actors[start + move] ?? 0 }));
  }

  /** The strongly connected components, by Tarjan's method with a stack of its own. Every state is reachable from 0. */
  *components(): Generator<number[]> {
    const DONE = 2 ** 31 - 1;
    const [order, low] = [new Int32Array(this.size), new Int32Array(this.size)];
    const next = Int32Array.from(this.#starts);
    const [path, open] = [[0], [0]];
    let count = 1;
    order[0] = low[0] = count;
    for (let state = path.at(-1); state !== undefined; state = path.at(-1)) {
      const edge = next[state] ?? 0;
      if (edge < (this.#starts[state + 1] ?? 0)) {
        const to = this.#targets[edge] ?? 0;
        if (order[to] === 0) {
          order[to] = low[to] = ++count;
          path.push(to);
          open.push(to);
        } else {
          low[state] = Math.min(low[state] ?? 0, low[to] ?? 0);
          next[state] = edge + 1;
        }
        continue;
      }
      path.pop();
      if (low[state] !== order[state]) continue;
      const component = open.splice(open.lastIndexOf(state));
      for (const member of component) low[member] = DONE;
      yield component;
    }
  }

  /** A shortest way through `within` that ends with an edge which is wanted. */
  wayTo(from: number, within: ReadonlySet<number>, isWanted: (edge: Edge) => boolean): Edge[] {
    const ways = new Map<number, Edge[]>([[from, []]]);
    for (const [state, way] of ways) {
      for (const edge of this.edges(state).filter(({ to }) => within.has(to))) {
        if (isWanted(edge)) return [...way, edge];
        if (!ways.has(edge.to)) ways.set(edge.to, [...way, edge]);
      }
    }
    return [];
  }
}
