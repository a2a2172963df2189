const CIRCLE = 'M3 12a9 9 0 1 0 18 0a9 9 0 1 0-18 0';

const PATHS = {
  weir: 'M4 7h5.5c3.5 0 1.5 5 5 5H20M4 12h2.5c3.5 0 1.5 5 5 5H20',
  runs: 'M3 12h4l3-7 4 14 3-7h4',
  flows: 'M9 3h6v5H9zM3 16h6v5H3zM15 16h6v5h-6zM12 8v4M6 16v-4h12v4',
  request: 'M11 4l2 6 6 2-6 2-2 6-2-6-6-2 6-2zM19 3v4M17 5h4',
  chat: 'M4 5h16v11h-9l-5 4v-4H4z',
  loop: 'M20 5v5h-5M19.5 10A8 8 0 1 0 19 16',
  play: 'M7 5l12 7-12 7z',
  stop: 'M6 6h12v12H6z',
  download: 'M12 4v11M7 11l5 5 5-5M5 20h14',
  copy: 'M9 9h11v11H9zM5 15H4V4h11v1',
  check: 'M5 13l4 4L19 7',
  close: 'M6 6l12 12M18 6L6 18',
  next: 'M9 6l6 6-6 6',
  back: 'M15 6l-6 6 6 6',
  plus: 'M12 5v14M5 12h14',
  minus: 'M5 12h14',
  fit: 'M4 9V4h5M20 9V4h-5M4 15v5h5M20 15v5h-5',
  lock: 'M5 11h14v9H5zM8 11V8a4 4 0 0 1 8 0v3',
  shield: 'M12 3l8 3v6c0 4-3 7-8 9-5-2-8-5-8-9V6z',
  alert: 'M12 4l9 16H3zM12 10v4M12 17v.01',
  tool: 'M5 7l5 5-5 5M13 18h6',
  board: 'M4 5h16v11H4zM8 20l2-4M16 20l-2-4',
  theme: `${CIRCLE}M12 3v18M12 8l5-3M12 13l8-5M12 18l9-5`,
  completed: `${CIRCLE}M8 12.5l3 3 5-6`,
  failed: `${CIRCLE}M9 9l6 6M15 9l-6 6`,
  running: 'M21 12a9 9 0 1 1-9-9',
  queued: `${CIRCLE}M12 7v5l3 2`,
  waiting: `${CIRCLE}M12 7.5v5M12 16.5v.01`,
  interrupted: `${CIRCLE}M10 9v6M14 9v6`,
  pending: CIRCLE,
  skipped: `${CIRCLE}M8 12h8`,
  cancelled: `${CIRCLE}M6 6l12 12`,
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }) {
  return (
    <svg className={`icon icon-${name}`} viewBox="0 0 24 24" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
