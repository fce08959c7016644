import type { Event } from 'kubernetes-types/core/v1.js';
import { textAt } from '../health/conditions.js';
import type { PodContainer } from '../pods/pod.js';
import { maximum } from '../time.js';
import { type Finding, isAboutContainer, lastSeen, type PodEvidence } from './finding.js';

// "Repository does not exist or may require authorization" is left out: a pull secret may yet arrive.
const NOT_FOUND =
  /code = NotFound|: not found\b|manifest[ _]unknown|name[ _]unknown|(manifest for|artifact|repository) \S+ not found/i;
const DENIED = /unauthorized|denied|forbidden|authori[sz]ation|authentication|no basic auth/i;
// A mirror may lack an image whose own registry is away, and a node may lose a layer that it is unpacking.
const MAY_PASS =
  /dial tcp|timeout|deadline exceeded|connection re|too ?many ?requests|service unavailable|bad gateway|internal server|content (digest|descriptor)|failed to (extract|copy)|failed commit|\blease\b|blob|snapshot/i;
const OTHER_PLATFORM = /no match for platform|no matching manifest|no image found in (image index|manifest list)/;

function isPullFailure(event: Event, container: string): boolean {
  return isAboutContainer(event, container) && event.message?.startsWith('Failed to pull image') === true;
}

/** Before Kubernetes 1.32 the back-off message hides the registry's answer, and only an event has it. */
function registryAnswer(message: string, container: string, { events }: PodEvidence): string {
  const own = message.replace(/^Back-off pulling image "[^"]*"(: ErrImagePull: )?/, '');
  const event = events.findLast((event) => isPullFailure(event, container));
  return own || event?.message || '';
}

/** The kubelet writes no status while it pulls, so the last failure stays there through a retry that works. */
function isRetrying(container: string, { events }: PodEvidence): boolean {
  const own = events.filter((event) => isAboutContainer(event, container));
  const last = (...reasons: string[]) =>
    maximum(own.filter(({ reason = '' }) => reasons.includes(reason)).map(lastSeen));
  return last('Pulling', 'Pulled') > last('Failed', 'BackOff', 'InspectFailed');
}

export function imageFinding(
  { spec, status }: PodContainer,
  since: number,
  evidence: PodEvidence,
): Finding | undefined {
  const { reason, message = '' } = status.state?.waiting ?? {};
  // The failure of an image volume is reported on the containers that mount it.
  const volumeImages = (evidence.pod.spec?.volumes ?? []).flatMap(
    (volume) => textAt(volume, 'image', 'reference') || [],
  );
  const image =
    [spec?.image, ...volumeImages].find((one) => one && message.includes(`${one}"`)) ?? spec?.image ?? status.image;
  switch (reason) {
    case 'InvalidImageName':
      return {
        code: 'InvalidImageName',
        message: `"${image}" is not a valid image name`,
        hint: 'Write it as registry/name:tag, with the name in lower case. Look for a variable that was not filled in.',
        fails: { when: 'now' },
      };
    case 'ErrImageNeverPull':
      return {
        code: 'ImageNotFound',
        message: `image ${image} is not on the node, and imagePullPolicy is Never`,
        hint: 'Load the image onto the node, or set imagePullPolicy to IfNotPresent.',
        fails: { when: 'now' },
      };
    case 'ErrImagePull':
    case 'ImagePullBackOff':
    case 'ImageInspectError':
    case 'RegistryUnavailable':
    case 'SignatureValidationFailed': {
      // In a back-off nothing is tried, so a registry that is back by now has not had its chance.
      const failure =
        reason === 'ImagePullBackOff' && evidence.events.findLast((event) => isPullFailure(event, status.name));
      const fails: Finding['fails'] = isRetrying(status.name, evidence)
        ? { when: 'never' }
        : { when: 'after-grace', since, ...(failure && { lastSeen: lastSeen(failure) }) };
      return pullFinding(image, registryAnswer(message, status.name, evidence), fails);
    }
    default:
      return undefined;
  }
}

function pullFinding(image: string, answer: string, unlessFinal: Finding['fails']): Finding {
  if (OTHER_PLATFORM.test(answer)) {
    return {
      code: 'ImageNotFound',
      message: `image ${image} was not built for the node's processor or operating system`,
      hint: "Build and push the image for the node's platform, such as linux/amd64.",
      fails: { when: 'now' },
    };
  }
  const withoutNames = answer.replace(
    /"[^"]*"|(?<!\S)[^\s/]*\/\S*[^\s:]|(?<=manifest (for )?|artifact |repository )\S+(?= in | not found)/g,
    'name',
  );
  const denied = DENIED.test(withoutNames);
  // The kubelet tries each credential, and lists all the answers. One that was let in knows best.
  const tries = withoutNames.split(/, (?=rpc error|failed to pull)/);
  if (!MAY_PASS.test(withoutNames) && tries.some((one) => NOT_FOUND.test(one) && !DENIED.test(one))) {
    return {
      code: 'ImageNotFound',
      message: `image ${image} does not exist in its registry`,
      hint: 'Check the name and tag for a typing mistake, and that the build pushed the image.',
      fails: { when: 'now' },
    };
  }
  return {
    code: 'ImagePullFailed',
    message: `image ${image} cannot be pulled${answer && `: ${answer}`}`,
    hint: denied
      ? "The registry refused. Check the image's name, and that imagePullSecrets names a Secret that may pull it."
      : 'Check that the registry is up, that its name is right, and that the nodes can reach it.',
    fails: unlessFinal,
  };
}
