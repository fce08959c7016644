import { when } from '../conditions.js';
import type { HealthRules } from '../types.js';

export const CERT_MANAGER: HealthRules = {
  // Ready is false while the first certificate is issued, and true for the old one while it is renewed. After a failed
  // try, Issuing is false until a back-off of an hour has passed.
  'cert-manager.io/Certificate': (object) =>
    when(object, 'Issuing', 'True', 'progressing') ??
    when(object, 'Ready', 'True', 'ready') ??
    when(object, 'Issuing', 'False', 'failed'),
  'cert-manager.io/Issuer': (object) => when(object, 'Ready', 'False', 'failed'),
  'cert-manager.io/ClusterIssuer': (object) => when(object, 'Ready', 'False', 'failed'),
};
