import type { LabelSelector } from 'kubernetes-types/meta/v1.js';
import type { NetworkPolicy } from 'kubernetes-types/networking/v1.js';
import { enumerate } from '../../../../base/wording.js';
import { type Address, KNOWN } from '../../../../kube/resources.js';
import { matches } from '../../../../verdict/ownership.js';
import { WRITER } from '../../../resource/upgrade.js';
import { type DriverContext, EngineError, type Side } from '../../driver.js';
import type { Admission, Firewall } from './firewall.js';
import { asEngineError } from './pod-command.js';

const LAST_PORT = 65_535;

const nameFor = ({ name }: Side) => `${name}-rollwright-firewall`;

function podsOf({ name, statefulSet: { spec } }: Side): LabelSelector {
  const values = Array.from({ length: spec?.replicas ?? 1 }, (_, i) => `${name}-${(spec?.ordinals?.start ?? 0) + i}`);
  return { matchExpressions: [{ key: 'statefulset.kubernetes.io/pod-name', operator: 'In', values }] };
}

/** A policy can only list what it allows. It always allows the pod's own node, and so the probes. */
function policyFor(side: Side, { port, peer }: Pick<Admission, 'port' | 'peer'>): NetworkPolicy {
  const otherPorts = [
    { protocol: 'TCP', port: 1, endPort: port - 1 },
    { protocol: 'TCP', port: port + 1, endPort: LAST_PORT },
    { protocol: 'UDP' },
  ];
  const owner = {
    apiVersion: 'apps/v1',
    kind: 'StatefulSet',
    name: side.name,
    uid: side.statefulSet.metadata?.uid ?? '',
  };
  return {
    apiVersion: 'networking.k8s.io/v1',
    kind: 'NetworkPolicy',
    metadata: { name: nameFor(side), ownerReferences: [owner] },
    spec: {
      podSelector: podsOf(side),
      policyTypes: ['Ingress'],
      ingress: [
        { ports: otherPorts },
        { from: [side, peer ?? []].flat().map((one) => ({ podSelector: podsOf(one) })) },
      ],
    },
  };
}

/** It needs no privilege in the pods. Most network plugins drop what it refuses, so a client waits for its timeout. */
export class NetworkPolicyFirewall implements Firewall {
  readonly canPauseProbes = false;

  constructor(private readonly context: DriverContext) {}

  /** Policies add up, so beside another this one would block nothing, and open what that one closes. */
  async check(side: Side): Promise<void> {
    const { items } = await this.#list();
    const others = items
      .filter(({ metadata }) => metadata?.name !== nameFor(side))
      .filter(({ spec }) => spec?.policyTypes?.includes('Ingress'))
      .filter(({ spec }) => side.pods.some((pod) => matches(spec?.podSelector ?? {}, pod)))
      .map(({ metadata }) => `networkpolicy/${metadata?.name}`);
    if (others.length > 0) throw new EngineError(`${enumerate(others, 3)} would override it`);
    await this.#apply(side, { port: 2, peer: undefined }, true);
  }

  async prepare(side: Side, action: 'block' | 'unblock'): Promise<void> {
    if (action === 'block') await this.check(side);
  }

  async isUp(side: Side): Promise<boolean> {
    const { items } = await this.#list(`metadata.name=${nameFor(side)}`);
    return items.length > 0;
  }

  block(side: Side, admission: Admission): Promise<void> {
    return this.#apply(side, admission, false);
  }

  async unblock(side: Side): Promise<void> {
    await this.context.client.delete(this.#addressFor(side), { uid: undefined }).catch(asEngineError);
  }

  remove(side: Side): Promise<void> {
    return this.unblock(side);
  }

  #list(fieldSelector?: string): Promise<{ items: NetworkPolicy[] }> {
    const { client, namespace } = this.context;
    return client.list<NetworkPolicy>({ resource: KNOWN.NetworkPolicy, namespace, fieldSelector }).catch(asEngineError);
  }

  #addressFor(side: Side): Address {
    return { resource: KNOWN.NetworkPolicy, namespace: this.context.namespace, name: nameFor(side) };
  }

  async #apply(side: Side, admission: Pick<Admission, 'port' | 'peer'>, dryRun: boolean): Promise<void> {
    await this.context.client
      .patch(this.#addressFor(side), { type: 'apply', body: policyFor(side, admission) }, { ...WRITER, dryRun })
      .catch(asEngineError);
  }
}
