import type { UpgradeState } from '../../rollout/run.js';
import type { Upgrade } from '../resource/upgrade.js';

export function stateOf({ metadata: { namespace, name }, status }: Upgrade): UpgradeState {
  return {
    namespace,
    name,
    phase: status?.phase ?? 'Checking',
    message: status?.message ?? 'not begun yet',
    serving: status?.serving ?? name,
    rollbackAvailable: status?.rollbackAvailable ?? true,
    rollbackObstacle: status?.rollbackObstacle ?? null,
    bytesCopied: status?.progress?.bytesCopied ?? null,
    bytesTotal: status?.progress?.bytesTotal ?? null,
    lagBytes: status?.progress?.lagBytes ?? null,
  };
}
