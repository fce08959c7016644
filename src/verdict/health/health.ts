import type { JsonMap } from '../../base/json.js';
import { isMap, valueAt } from '../../base/json.js';
import { isAboutGeneration, NOT_OBSERVED, textAt, when } from './conditions.js';
import { conventionalHealth } from './conventions.js';
import { ARGO } from './kinds/argo.js';
import { CERT_MANAGER } from './kinds/cert-manager.js';
import { CLOUDNATIVE_PG } from './kinds/cloudnative-pg.js';
import { CROSSPLANE } from './kinds/crossplane.js';
import { ELASTIC } from './kinds/elastic.js';
import { EXTERNAL_SECRETS } from './kinds/external-secrets.js';
import { FLUX } from './kinds/flux.js';
import { GATEWAY_API } from './kinds/gateway-api.js';
import { KEDA } from './kinds/keda.js';
import { KNATIVE } from './kinds/knative.js';
import { KUBERNETES } from './kinds/kubernetes.js';
import { PROMETHEUS_OPERATOR } from './kinds/prometheus-operator.js';
import { STRIMZI } from './kinds/strimzi.js';
import type { Health, HealthDetail, HealthRule } from './types.js';

const RULES = new Map(
  Object.entries({
    ...KUBERNETES,
    ...ARGO,
    ...CERT_MANAGER,
    ...CLOUDNATIVE_PG,
    ...CROSSPLANE,
    ...ELASTIC,
    ...EXTERNAL_SECRETS,
    ...FLUX,
    ...GATEWAY_API,
    ...KEDA,
    ...KNATIVE,
    ...PROMETHEUS_OPERATOR,
    ...STRIMZI,
  }),
);

/** A rule for a group also serves the groups that end in it, as `upbound.io` does `s3.aws.upbound.io`. */
function ruleFor(object: JsonMap): HealthRule | undefined {
  const apiVersion = textAt(object, 'apiVersion');
  const group = apiVersion.slice(0, Math.max(apiVersion.indexOf('/'), 0));
  const labels = group.split('.').slice(-4);
  return [`${group}/${textAt(object, 'kind')}`, ...labels.map((_, i) => labels.slice(i).join('.'))]
    .map((key) => RULES.get(key))
    .find(Boolean);
}

export function healthDetail(object: unknown): HealthDetail {
  if (!isMap(object)) return { state: 'unknown', message: 'it is not a Kubernetes object' };
  if (valueAt(object, 'metadata', 'deletionTimestamp')) return { state: 'progressing', message: 'it is being deleted' };
  const pause = ['suspend', 'paused'].find((field) => valueAt(object, 'spec', field) === true);
  if (pause) return { state: 'suspended', message: `spec.${pause} is true` };
  const { status } = object;
  if (isAboutGeneration(object, status) === false) return NOT_OBSERVED;
  const stalled = when(object, 'Stalled', 'True', 'failed');
  if (stalled?.state === 'failed') return { ...stalled, isStalled: true };
  const hasStatus = isMap(status) && Object.keys(status).length > 0;
  const found = ruleFor(object)?.(object) ?? (hasStatus ? conventionalHealth(object, status) : undefined);
  return (
    found ?? {
      state: 'unknown',
      message: hasStatus ? 'its status has no condition or phase that tells' : 'it has no status',
    }
  );
}

/** What an object's status says of it, for the kinds that `judge` does not take. It never throws. */
export function health(object: unknown): Health {
  const { state, message } = healthDetail(object);
  return { state, message };
}
