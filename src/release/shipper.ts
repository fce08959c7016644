import { hostname } from 'node:os';
import type { RestorePoint } from './journal/format.js';

export type Shipper = NonNullable<RestorePoint['shipper']>;

type Variables = NodeJS.ProcessEnv;

/** What each CI system says of its run. */
const CI_SYSTEMS: readonly ((env: Variables) => Partial<Record<keyof Shipper, string | undefined>>)[] = [
  (env) => ({
    name: env.GITHUB_TRIGGERING_ACTOR ?? env.GITHUB_ACTOR,
    commit: env.GITHUB_SHA,
    runUrl:
      env.GITHUB_RUN_ID &&
      `${env.GITHUB_SERVER_URL ?? 'https://github.com'}/${env.GITHUB_REPOSITORY}/actions/runs/${env.GITHUB_RUN_ID}`,
  }),
  (env) => ({ name: env.GITLAB_USER_LOGIN, commit: env.CI_COMMIT_SHA, runUrl: env.CI_JOB_URL ?? env.CI_PIPELINE_URL }),
  (env) => ({ name: env.CIRCLE_USERNAME, commit: env.CIRCLE_SHA1, runUrl: env.CIRCLE_BUILD_URL }),
  (env) => ({ name: env.BUILDKITE_BUILD_CREATOR, commit: env.BUILDKITE_COMMIT, runUrl: env.BUILDKITE_BUILD_URL }),
  (env) => ({
    name: env.BUILD_REQUESTEDFOR,
    commit: env.BUILD_SOURCEVERSION,
    runUrl:
      env.SYSTEM_COLLECTIONURI &&
      `${env.SYSTEM_COLLECTIONURI}${encodeURIComponent(env.SYSTEM_TEAMPROJECT ?? '')}/_build/results?buildId=${env.BUILD_BUILDID}`,
  }),
  // Jenkins.
  (env) => ({ name: env.BUILD_USER_ID, commit: env.GIT_COMMIT, runUrl: env.BUILD_URL }),
];

const LONGEST = 300;

/** Who is shipping: by a CI system's variables, or else the user of this machine. */
export function shipperIn(env: Variables): Shipper {
  const { name, commit, runUrl } = CI_SYSTEMS.map((read) => read(env)).find((run) => run.commit || run.runUrl) ?? {};
  const user = env.USER ?? env.USERNAME;
  return {
    name: (name || (user ? `${user}@${hostname()}` : hostname())).slice(0, LONGEST),
    commit: commit?.slice(0, LONGEST) || undefined,
    runUrl: runUrl?.replace(/:\/\/[^/]*@/, '://').slice(0, LONGEST) || undefined,
  };
}
