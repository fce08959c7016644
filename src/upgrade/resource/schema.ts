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
  files: optional(
    described(
      z.object({ secretName: name() }),
      'In place of images and patch: a Secret of this namespace with the manifests as they will be, under "manifests".',
    ),
  ),
  allowRestart: optional(described(z.boolean(), 'Permits the one restart of blue that a setting needs.')),
  maxPause: optional(described(duration(), 'How long writes may stand still before a try is called off. Default: 1s.')),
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
  deleteGreenVolumes: optional(described(z.boolean(), "At rollback, delete green's volume claims.")),
});

const memberSchema = z.object({ name: name(), uid: optional(text), claimTemplates: z.array(text) });

const sideSchema = z.extend(memberSchema, {
  /** The user's ConfigMaps that name its discovery Service, and that no other pod reads. They go with it. */
  configMaps: optional(z.array(name())),
});

/** Each has the same place in both sides' lists. */
const groupSchema = z.extend(sideSchema, { followers: optional(z.array(memberSchema)) });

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

const roleServiceSchema = z.extend(serviceSchema, {
  /** For one that selects no pod of the primary's StatefulSet: the place of the follower that it selects. */
  follower: optional(z.int()),
  /** With `staysWith`: replicas find their primary by a name under it, and it outlasts that StatefulSet. */
  namesPrimary: optional(z.boolean()),
});

const switchoverFields = {
  to: z.enum(['blue', 'green']),
  stage: z.enum(['Fencing', 'Promoting', 'Aborting']),
  since: z.number(),
  wasRouted: optional(z.boolean()),
  isLossy: optional(z.boolean()),
};

const recordFields = {
  podSelector: optional(text),
  port: optional(z.number()),
  leader: optional(z.number()),
  managedBy: optional(text),
  notes: optional(labels()),
  rehearsedAt: optional(z.number()),
  attempts: optional(z.number()),
  notBefore: optional(z.number()),
  loss: optional(text),
  commit: optional(z.object({ keepName: z.boolean(), deleteVolumes: z.boolean() })),
};

/** A CRD's schema cannot say which fields go with which stage. record.ts does, and says what each means. */
const version2Schema = z.object({
  ...recordFields,
  stage: z.enum(PHASES),
  blue: optional(groupSchema),
  green: optional(groupSchema),
  services: optional(z.array(roleServiceSchema)),
  isRenaming: optional(z.boolean()),
  needsCleanup: optional(z.boolean()),
  clonesFollowers: optional(z.boolean()),
  errors: optional(z.array(text)),
  done: optional(z.array(z.enum(['provision', 'compare', 'provisionFollowers', 'saveBlueManifest', 'cleanUp']))),
  switchover: optional(
    z.object({ ...switchoverFields, fromRunId: text, toRunId: text, hasBumpedServices: optional(z.boolean()) }),
  ),
  hasMisroutedClients: optional(z.boolean()),
  promotedRunId: optional(text),
});

/** Version 1 has its fields at the top. Version 2 has there only a stage that a program for version 1 cannot act on. */
const recordSchema = z.object({
  ...recordFields,
  stage: z.enum([...PHASES, 'Version2']),
  version2: optional(version2Schema),
  blue: optional(sideSchema),
  green: optional(sideSchema),
  services: optional(z.array(serviceSchema)),
  isSecond: optional(z.boolean()),
  needsTidy: optional(z.boolean()),
  obstacles: optional(z.array(text)),
  done: optional(z.array(z.enum(['preflight', 'provision', 'compare', 'saveHome', 'tidy']))),
  handover: optional(
    z.object({ ...switchoverFields, fromIncarnation: text, toIncarnation: text, isTouched: optional(z.boolean()) }),
  ),
  hasStrays: optional(z.boolean()),
  promotedIncarnation: optional(text),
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
export type RecordFields = z.infer<typeof version2Schema>;
export type RecordedSide = z.infer<typeof groupSchema>;
export type RecordedMember = z.infer<typeof memberSchema>;
export type MovedService = z.infer<typeof roleServiceSchema>;
export type Failure = z.infer<typeof causeSchema>;
export type Phase = (typeof PHASES)[number];
export type DesiredState = (typeof STATES)[number];
