import * as z from 'zod/mini';
import { DRIVER_NAMES } from '../drivers/names.js';

// The one source of both the TypeScript types and the CRD's schema. Fields may be added, but never renamed or removed.

const text = z.string();
const optional = z.optional;
const described = <T extends z.ZodMiniType>(schema: T, description: string): T => {
  z.globalRegistry.add(schema, { description });
  return schema;
};
const name = () => z.string().check(z.regex(/^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$/), z.maxLength(253));
const duration = () => z.string().check(z.regex(/^(0|([0-9]+(\.[0-9]+)?(ms|s|m|h))+)$/));
const labels = () => z.record(text, text);

const STATES = ['Prepared', 'Switched', 'Committed', 'RolledBack'] as const;
const PHASES = [
  'Checking',
  'Refused',
  'Provisioning',
  'Replicating',
  'Prepared',
  'Switching',
  'Switched',
  'Committing',
  'Committed',
  'RollingBack',
  'RolledBack',
] as const;

export const specSchema = z.object({
  driver: described(z.enum(DRIVER_NAMES), 'The engine that the StatefulSet runs.'),
  images: optional(
    described(
      z.array(z.object({ container: optional(name()), image: z.string().check(z.regex(/^\S+$/)) })),
      "Green's images. With no container, the one that runs the engine.",
    ),
  ),
  patch: optional(described(z.record(text, z.unknown()), 'A strategic merge patch that turns blue into green.')),
  configMaps: optional(
    described(
      z.array(z.object({ name: name(), data: labels() })),
      'ConfigMaps for green. One that blue uses is copied with these keys changed; any other is created.',
    ),
  ),
  auth: optional(
    described(
      z.object({ secretName: optional(name()), key: optional(z.string()), user: optional(z.string()) }),
      "A Secret of this namespace with the password. Without it, the pod's usual variables are read.",
    ),
  ),
  syncSuspended: optional(
    described(z.boolean(), 'Your word that Argo CD or Flux leaves the StatefulSet and its Services alone.'),
  ),
  limits: optional(
    described(
      z.object({
        stableFor: optional(duration()),
        maxRestarts: optional(z.int().check(z.gte(0), z.lte(1_000_000))),
        grace: optional(duration()),
        progressDeadline: optional(duration()),
      }),
      'How green is judged, as with the flags of the same names.',
    ),
  ),
  state: z._default(described(z.enum(STATES), 'How far to go. Committed and RolledBack are final.'), 'Switched'),
  force: optional(described(z.boolean(), 'Roll back even where that loses writes.')),
  keepName: optional(described(z.boolean(), "At commit, switch once more, to a StatefulSet with blue's name.")),
  deleteVolumes: optional(described(z.boolean(), "At commit, delete blue's volume claims.")),
});

const sideSchema = z.object({
  name: name(),
  uid: optional(text),
  claimTemplates: z.array(text),
  /** The user's ConfigMaps that name its discovery Service, and that no other pod reads. They go with it. */
  configMaps: optional(z.array(name())),
});

const serviceSchema = z.object({
  name: name(),
  /** As the user had it. */
  selector: labels(),
  owners: z.array(z.object({ manager: text, operation: text })),
  /** False for one that only serves metrics or discovery. */
  takesClients: z.boolean(),
  /** For a discovery Service: the StatefulSet whose pods find each other by it. It leads to no other. */
  staysWith: optional(name()),
});

const switchoverSchema = z.object({
  to: z.enum(['blue', 'green']),
  stage: z.enum(['Fencing', 'Promoting', 'Aborting']),
  since: z.number(),
  fromIncarnation: text,
  toIncarnation: text,
  wasRouted: optional(z.boolean()),
  isTouched: optional(z.boolean()),
  isLossy: optional(z.boolean()),
});

/** A CRD's schema cannot say which fields go with which stage. record.ts does, and says what each means. */
const recordSchema = z.object({
  stage: z.enum(PHASES),
  isSecond: optional(z.boolean()),
  blue: optional(sideSchema),
  green: optional(sideSchema),
  podSelector: optional(text),
  port: optional(z.number()),
  leader: optional(z.number()),
  managedBy: optional(text),
  needsTidy: optional(z.boolean()),
  services: optional(z.array(serviceSchema)),
  notes: optional(labels()),
  obstacles: optional(z.array(text)),
  done: optional(z.array(z.enum(['preflight', 'provision', 'compare', 'saveHome', 'tidy']))),
  rehearsedAt: optional(z.number()),
  handover: optional(switchoverSchema),
  hasStrays: optional(z.boolean()),
  attempts: optional(z.number()),
  notBefore: optional(z.number()),
  promotedIncarnation: optional(text),
  loss: optional(text),
  commit: optional(z.object({ keepName: z.boolean(), deleteVolumes: z.boolean() })),
});

const causeSchema = z.object({
  code: text,
  message: text,
  hint: text,
  pod: optional(text),
  container: optional(text),
  count: optional(z.number()),
  exitCode: optional(z.number()),
});

export const statusSchema = z.object({
  observedGeneration: optional(z.number()),
  phase: z.enum(PHASES),
  message: text,
  serving: described(z.string(), 'The StatefulSet that the Services lead to.'),
  rollbackAvailable: described(z.boolean(), 'Whether going back would keep every acknowledged write.'),
  rollbackObstacle: optional(text),
  refusal: optional(described(z.string(), 'Why spec.state is not acted on. While it is set, spec.state may change.')),
  failure: optional(described(z.array(causeSchema), 'Why the upgrade went back by itself.')),
  progress: optional(z.object({ bytesCopied: z.number(), bytesTotal: z.number(), lagBytes: optional(z.number()) })),
  warnings: optional(z.array(text)),
  conditions: optional(
    z.array(
      z.object({
        type: text,
        status: z.enum(['True', 'False', 'Unknown']),
        reason: text,
        message: text,
        lastTransitionTime: text,
        observedGeneration: optional(z.number()),
      }),
    ),
  ),
  record: described(recordSchema, "The reconciler's own memory."),
});

export type UpgradeSpec = z.infer<typeof specSchema>;
export type UpgradeStatus = z.infer<typeof statusSchema>;
export type StoredRecord = z.infer<typeof recordSchema>;
export type RecordedSide = z.infer<typeof sideSchema>;
export type MovedService = z.infer<typeof serviceSchema>;
export type Failure = z.infer<typeof causeSchema>;
export type Phase = (typeof PHASES)[number];
export type DesiredState = (typeof STATES)[number];
