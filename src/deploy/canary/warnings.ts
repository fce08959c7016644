import { InvalidError } from '../../kube/errors.js';
import { nameOf } from '../../kube/identity.js';
import { reads } from '../../rollout/pod-spec.js';
import type { PlanInputs, PlannedObject, Stage, StageOf } from '../plan/types.js';
import { changesConfiguration } from './configuration.js';
import { isRouteEntry, routerOf } from './traffic/routers.js';

function firstSteps(stages: readonly Stage[]): StageOf<'canary-step'>[] {
  return stages.filter((stage) => stage.type === 'canary-step').filter(({ index }) => index === 0);
}

/** It matters only where there are steps to take, and so not on a first install, which may bring the route. */
export function refuseUnusableRoute({ route, unfinished }: PlanInputs, stages: readonly Stage[]): void {
  if (!route || firstSteps(stages).length === 0) return;
  const { address, live } = route;
  if (!live) throw new InvalidError(`--route: there is no ${nameOf(address)} in namespace ${address.namespace}`);
  if (!routerOf(address).isAccepted(live) && !unfinished.some(isRouteEntry))
    throw new InvalidError(
      `--route: not every gateway has accepted ${nameOf(address)} as it is now, so its requests cannot be divided; look at its status`,
    );
}

/** Tells where the steps guard less than their flags promise. */
export function stepWarnings(
  { options, route }: PlanInputs,
  objects: readonly PlannedObject[],
  stages: readonly Stage[],
): string[] {
  const steps = firstSteps(stages);
  if (options.steps.length === 0 || objects.every(({ preview }) => preview?.action === 'unchanged')) return [];
  if (steps.length === 0) return ['no workload can take the steps, so the deploy goes without them'];
  const exposed = steps.flatMap(({ stepped, configuration }) =>
    objects.filter(
      (one) =>
        changesConfiguration(one) &&
        !configuration.includes(one) &&
        stepped.some(({ file }) => reads(file.object, one.file.address)),
    ),
  );
  return [
    ...exposed.map(
      ({ file }) =>
        `${nameOf(file.address)} changes for all pods before the steps, since a hook or an earlier wave needs it`,
    ),
    ...(route && steps.every(({ routed }) => routed.length === 0)
      ? [
          `no Service of ${nameOf(route.address)} leads to a workload that takes the steps and to no other, so they divide pods and not its requests`,
        ]
      : []),
  ];
}
