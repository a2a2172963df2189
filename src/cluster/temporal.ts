import { readFileSync } from 'node:fs';
import { messageOf, WeirError } from '../base/errors.ts';

/** How to reach Temporal. Both the client's and the worker's `connect` take this. */
export interface TemporalSettings {
  address: string;
  namespace: string;
  apiKey?: string;
  metadata?: Record<string, string>;
  tls: false | TlsSettings;
}

interface TlsSettings {
  serverNameOverride?: string;
  serverRootCACertificate?: Uint8Array;
  clientCertPair?: { crt: Uint8Array; key: Uint8Array };
}

/** The queue of the workflows for one database. Its workers' job queues begin with this. */
export const controlQueue = (database: string): string => `weir-${database}`;

/** Reads the variables that Temporal's own tools use. A key or a certificate turns TLS on. */
export function temporalSettings(address: string, env: NodeJS.ProcessEnv): TemporalSettings {
  if (!/^([\w.-]+|\[[\da-f:]+\])(:\d{1,5})?$/i.test(address)) {
    throw new WeirError('input', 'The Temporal server must be given as HOST:PORT, such as localhost:7233.');
  }
  const variable = (name: string): string | undefined => env[`TEMPORAL_${name}`]?.trim() || undefined;
  const pem = (name: string): Uint8Array | undefined => {
    const [path, data] = [variable(`TLS_${name}_PATH`), variable(`TLS_${name}_DATA`)];
    try {
      return path ? readFileSync(path) : data ? Buffer.from(data) : undefined;
    } catch (error) {
      throw new WeirError(
        'setup',
        `The file in TEMPORAL_TLS_${name}_PATH cannot be read (${(error as { code?: string }).code}).`,
      );
    }
  };
  const [apiKey, namespace = 'default', wanted] = [variable('API_KEY'), variable('NAMESPACE'), variable('TLS')];
  const [crt, key, authority] = [pem('CLIENT_CERT'), pem('CLIENT_KEY'), pem('SERVER_CA_CERT')];
  if (!crt !== !key) {
    throw new WeirError(
      'setup',
      'Set both TEMPORAL_TLS_CLIENT_CERT_PATH and TEMPORAL_TLS_CLIENT_KEY_PATH, or neither.',
    );
  }
  // The gRPC library would quote such a key in its error.
  if (apiKey && /[^!-~]/.test(apiKey))
    throw new WeirError('setup', 'TEMPORAL_API_KEY has a character that no key has.');
  if (wanted && !/^(true|false|1|0)$/i.test(wanted))
    throw new WeirError('setup', 'TEMPORAL_TLS must be true or false.');
  const serverNameOverride = variable('TLS_SERVER_NAME');
  const secure = wanted ? /^(true|1)$/i.test(wanted) : !!(apiKey || crt || authority || serverNameOverride);
  return {
    address,
    namespace,
    apiKey,
    // Temporal Cloud's regional endpoints route by this header, even for calls that name no namespace.
    metadata: apiKey ? { 'temporal-namespace': namespace } : undefined,
    tls: secure && {
      serverNameOverride,
      serverRootCACertificate: authority,
      clientCertPair: crt && key && { crt, key },
    },
  };
}

export function temporalError({ address, namespace, apiKey }: TemporalSettings, error: unknown): WeirError {
  const { cause } = error as Error;
  const said = [error, cause].flatMap((each) => (each ? messageOf(each) : [])).join(': ');
  return new WeirError(
    'setup',
    `Temporal at ${address} (namespace "${namespace}") cannot be used: ${apiKey ? said.replaceAll(apiKey, '…') : said}. ` +
      'Check that it is running, and the TEMPORAL_ variables.',
  );
}
