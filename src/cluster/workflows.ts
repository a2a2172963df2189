import type { Client, Connection } from '@temporalio/client';
import type { Epoch } from './batch.ts';
import { loadPeer } from './peers.ts';
import { controlQueue, type TemporalSettings, temporalError } from './temporal.ts';

/** Long enough to outlast a restart of the server. */
const START_MS = 30_000;

export const loadClientSdk = (): Promise<typeof import('@temporalio/client')> =>
  loadPeer(() => import('@temporalio/client'), '--temporal', ['pg', '@temporalio/client']);

/** The workflows of one database. It connects on first use, so that looking at runs needs no Temporal. */
export class Workflows {
  private connected?: Promise<{ connection: Connection; client: Client }>;

  constructor(
    readonly settings: TemporalSettings,
    private readonly database: string,
  ) {}

  async start(runId: string, at: Epoch): Promise<void> {
    try {
      const { client } = await this.connect();
      await client.withDeadline(Date.now() + START_MS, () =>
        client.workflow.start('weirRun', {
          workflowId: this.idOf(runId, at),
          workflowIdConflictPolicy: 'USE_EXISTING',
          taskQueue: controlQueue(this.database),
          args: [at],
        }),
      );
    } catch (error) {
      throw temporalError(this.settings, error);
    }
  }

  /** Has the workflow look at the journal now. If the signal is lost, its own timer does the same a little later. */
  wake(runId: string, at: Epoch): void {
    this.connect()
      .then(({ client }) => client.workflow.getHandle(this.idOf(runId, at)).signal('wake'))
      .catch(() => {});
  }

  async close(): Promise<void> {
    await this.connected?.then(({ connection }) => connection.close()).catch(() => {});
  }

  private idOf(runId: string, { run, epoch }: Epoch): string {
    return `weir/${runId}/${this.database}.${run}.${epoch}`;
  }

  private connect(): Promise<{ connection: Connection; client: Client }> {
    this.connected ??= loadClientSdk()
      .then(async ({ Client, Connection }) => {
        const connection = await Connection.connect(this.settings);
        return { connection, client: new Client({ connection, namespace: this.settings.namespace }) };
      })
      .catch((error: unknown) => {
        this.connected = undefined;
        throw error;
      });
    return this.connected;
  }
}
