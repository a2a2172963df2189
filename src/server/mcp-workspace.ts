import { stat } from 'node:fs/promises';
import { WeirError } from '../base/errors.ts';
import { Credentials } from '../tools/credentials.ts';
import { contains, resolveInside } from '../tools/workspace-path.ts';

/** Checks the paths of one call against the workspace that the person started the server with. */
export class ClientPaths {
  private readonly credentials: Credentials;

  constructor(
    private readonly root: string,
    private readonly secretPaths: string[],
  ) {
    this.credentials = new Credentials(root, secretPaths);
  }

  /** The real path of a file or folder that is inside the workspace and holds no credentials. */
  async resolve(path: string): Promise<string> {
    const place = await resolveInside(this.root, path);
    if ('problem' in place) throw new WeirError('input', place.problem);
    if (place.absolute === place.root) return place.root;
    const stats = await stat(place.absolute).catch(() => undefined);
    if (!stats?.isFile() && !stats?.isDirectory())
      throw new WeirError('input', `There is no file or folder ${path} in the workspace.`);
    if (await this.credentials.include(place))
      throw new WeirError('input', `${path} holds credentials, which a client may not point a run at.`);
    return place.absolute;
  }

  /** A folder for a run to work in. A link outside it may be all that marks a file in it as secret. */
  async workspace(path: string): Promise<string> {
    const folder = await this.resolve(path);
    if (folder === this.root) return folder;
    const seenInside = new Set(await new Credentials(folder, this.secretPaths).paths());
    if ((await this.credentials.paths()).some((secret) => contains(folder, secret) && !seenInside.has(secret)))
      throw new WeirError(
        'input',
        `${path} holds credentials that are linked from outside it. Use the whole workspace.`,
      );
    return folder;
  }
}
