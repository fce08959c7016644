import assert from 'node:assert/strict';
import { step } from '../../../src/upgrade/step/step.js';

// Two servers that keep their data on volumes, two Services and one client, for the real `step` to steer.

const other = (colour) => (colour === 'blue' ? 'green' : 'blue');

const server = (name, rest = {}) => ({
  name,
  presence: 'absent',
  isUp: false,
  hasClaims: false,
  runId: 0,
  role: 'primary',
  data: [],
  tookWrites: false,
  /** The runId of the other side that it was told to follow. */
  source: undefined,
  isSynced: false,
  ...rest,
});

export class Simulation {
  now = 0;
  record = { stage: 'Checking' };
  wish = { state: 'Switched', force: false, keepName: false, deleteVolumes: false };
  isDeleted = false;
  hasFinalizer = false;
  hasLinks = false;
  sets = { cache: server('cache', { presence: 'present', isUp: true, hasClaims: true }), 'cache-1': server('cache-1') };
  /** The name of the StatefulSet that each is pinned to. */
  services = { clients: 'original', more: 'original' };
  /** The client's open connection. */
  connection = undefined;
  acknowledged = [];
  trace = [];

  /** `decide` is there so that a test can show that a faulty one is caught. */
  constructor(decide = step) {
    this.decide = decide;
  }

  get isGone() {
    return this.isDeleted && !this.hasFinalizer;
  }

  side(colour) {
    return this.sets[this.record[colour]?.name] ?? server('');
  }

  #view(colour) {
    const [own, peer] = [this.side(colour), this.side(other(colour))];
    if (!own.isUp || !this.record.done?.includes('provision')) return undefined;
    const isLinked = own.role === 'replica' && peer.isUp && own.source === peer.runId;
    const isLevel = peer.data.every((write) => own.data.includes(write));
    return {
      runId: `${own.name}#${own.runId}`,
      acceptsWrites: own.role === 'primary',
      tookWrites: own.tookWrites,
      isEmpty: own.data.length === 0,
      stream: !isLinked ? 'none' : own.isSynced ? 'close' : 'copying',
      isAttached: own.role === 'replica',
      canFollow: peer.isUp,
      hasAll: peer.isUp && peer.role === 'sealed' && own.isSynced && own.source === peer.runId && isLevel,
      members: 'together',
    };
  }

  observe() {
    const state = (colour) => {
      const { presence, isUp, hasClaims } = this.side(colour);
      const view = this.#view(colour);
      const health = isUp ? 'complete' : 'starting';
      return {
        presence,
        hasPods: presence !== 'absent',
        hasClaims,
        health,
        summary: health,
        causes: [],
        view,
        unseen: view ? undefined : 'down',
      };
    };
    const services = Object.entries(this.services).map(([name, target]) => ({
      name,
      takesClients: true,
      leadsTo: {
        blue: target === this.side('blue').name,
        green: target === this.side('green').name,
        original: target === 'original',
      },
      canLeadTo: {
        blue: this.side('blue').presence !== 'absent',
        green: this.side('green').presence !== 'absent',
        original: true,
      },
    }));
    const { now, wish, isDeleted, hasFinalizer, record, hasLinks } = this;
    const calm = {
      isTended: true,
      newServices: [],
      stalledFor: 0,
      lastError: undefined,
      limits: { grace: 60_000, progressDeadline: 600_000 },
    };
    return {
      now,
      wish,
      isDeleted,
      hasFinalizer,
      record,
      hasLinks,
      services,
      blue: state('blue'),
      green: state('green'),
      ...calm,
    };
  }

  /** One step. A crash comes after the effect and before its record; `between` runs after the look and before the effect. */
  reconcile({ crashes = false, between = () => {} } = {}) {
    if (this.isGone) return { type: 'wait', isAtRest: true };
    const observed = this.observe();
    const action = this.decide(observed);
    const lives = () =>
      Object.values(this.sets)
        .map(({ runId }) => runId)
        .join();
    const before = lives();
    between();
    this.trace.push(
      [
        action.type,
        action.to ?? action.side ?? action.record?.handover?.stage ?? action.record?.stage ?? action.message,
      ].join(' '),
    );
    this.now += action.type === 'wait' ? action.milliseconds : 10;
    // A restart breaks the connection that a command would have used, and a change of the spec fails a record.
    if (lives() !== before && !['route', 'record', 'retire'].includes(action.type)) return action;
    const learned = this.#perform(action);
    const next = action.type === 'record' ? action.record : !crashes && action.next;
    if (next && this.wish === observed.wish && this.isDeleted === observed.isDeleted)
      this.record = { ...next, ...learned };
    this.#checkServices();
    return action;
  }

  #perform(action) {
    const [to, from, side] = [action.to, other(action.to), action.side].map((colour) => this.side(colour));
    switch (action.type) {
      case 'hold':
      case 'release':
        this.hasFinalizer = action.type === 'hold';
        break;
      case 'preflight':
        return { blue: { name: 'cache' }, green: { name: 'cache-1' } };
      case 'provision':
        this.hasLinks = true;
        if (this.side('green').presence === 'absent') {
          const { name, runId } = this.side('green');
          this.sets[name] = server(name, { presence: 'present', hasClaims: true, runId: runId + 1 });
        }
        break;
      case 'route':
        // They are separate writes, so one is moved at a time.
        this.services[action.services[0]] = action.to === 'original' ? 'original' : to.name;
        break;
      case 'replicate':
        Object.assign(to, { role: 'replica', source: from.runId, isSynced: false });
        break;
      case 'fence':
        this.stream();
        from.role = 'sealed';
        break;
      case 'seal':
      case 'open':
        side.role = action.type === 'seal' ? 'sealed' : 'primary';
        break;
      case 'promote':
        to.role = 'primary';
        if (from.role === 'sealed') Object.assign(from, { role: 'replica', source: to.runId, isSynced: true });
        break;
      case 'evict':
        if (this.connection === side.name) this.connection = undefined;
        break;
      case 'retire':
        assert.deepEqual(
          this.#lacking(this.side(other(action.side))),
          [],
          `${side.name} was deleted with the only full copy`,
        );
        Object.assign(side, { presence: 'terminating', isUp: false });
        if (this.connection === side.name) this.connection = undefined;
        break;
      case 'deleteClaims':
        this.side('blue').hasClaims = false;
        break;
    }
    return undefined;
  }

  #lacking({ data }) {
    return this.acknowledged.filter((write) => !data.includes(write));
  }

  #checkServices() {
    const isWide = Object.values(this.services).includes('original');
    assert.ok(
      !isWide || Object.values(this.sets).some(({ presence }) => presence === 'absent'),
      'a Service selects both sides',
    );
  }

  /** The server that a new connection through a Service reaches. */
  reached(service = 'clients') {
    const target = this.services[service];
    return this.sets[target] ?? Object.values(this.sets).find(({ presence }) => presence === 'present');
  }

  /** The client keeps its connection, whatever the Services say. True where the write was acknowledged. */
  write(service) {
    const target = this.sets[this.connection] ?? this.reached(service);
    if (!target?.isUp) return false;
    this.connection = target.name;
    if (target.role !== 'primary') return false;
    assert.deepEqual(this.#lacking(target), [], `${target.name} takes writes without all the acknowledged ones`);
    const write = this.acknowledged.length;
    Object.assign(target, { data: [...target.data, write], tookWrites: true });
    this.acknowledged.push(write);
    this.trace.push(`write on ${target.name}`);
    return true;
  }

  stream() {
    for (const colour of ['blue', 'green']) {
      const [own, peer] = [this.side(colour), this.side(other(colour))];
      if (own.isUp && peer.isUp && own.role === 'replica' && own.source === peer.runId)
        Object.assign(own, { data: peer.data, isSynced: true });
    }
  }

  restart(name) {
    const target = this.sets[name];
    if (!target.isUp) return;
    Object.assign(target, {
      isUp: false,
      runId: target.runId + 1,
      role: 'primary',
      tookWrites: false,
      isSynced: false,
    });
    if (this.connection === name) this.connection = undefined;
    this.trace.push(`restart ${name}`);
  }

  /** Pods start and end. */
  kubelet() {
    for (const target of Object.values(this.sets)) {
      if (target.presence === 'terminating') target.presence = 'absent';
      target.isUp = target.presence === 'present';
    }
  }

  /** Runs with no more faults until `isReached`, which by default is rest. Returns the last action. */
  settle(isReached = (action) => action.type === 'wait' && action.isAtRest) {
    for (let round = 0; round < 500; round++) {
      this.kubelet();
      this.stream();
      const action = this.reconcile();
      if (isReached(action)) return action;
    }
    return assert.fail('it never came to rest');
  }
}
