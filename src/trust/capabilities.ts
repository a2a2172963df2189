export const OPERATIONS = ['read', 'search', 'list', 'write', 'build'] as const;
export type Operation = (typeof OPERATIONS)[number];

export const DEFAULT_OPERATIONS: readonly Operation[] = ['read', 'search', 'list'];

/** Each built-in tool, with the operation that an agent needs in order to use it. */
export const BUILT_IN_TOOLS: Readonly<Record<string, Operation | null>> = {
  file_tree: 'list',
  file_read: 'read',
  file_grep: 'search',
  file_write: 'write',
  file_edit: 'write',
  build_test: 'build',
  personas_list: null,
  models_list: null,
  flow_status: null,
  flow_result: null,
  mesh_post: null,
  mesh_recv: null,
  bb_publish: null,
  bb_read: null,
  bb_keys: null,
  team_bb_publish: null,
  team_bb_read: null,
  team_bb_notifications: null,
};
