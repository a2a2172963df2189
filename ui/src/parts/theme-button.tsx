import { useLayoutEffect, useState } from 'react';
import { Icon } from './icon.tsx';

const KEY = 'weir-theme';
const NEXT: Record<string, string> = { system: 'light', light: 'dark', dark: 'system' };

export function ThemeButton() {
  const [theme, setTheme] = useState(() => localStorage.getItem(KEY) ?? 'system');
  useLayoutEffect(() => {
    document.documentElement.dataset.theme = theme;
    localStorage.setItem(KEY, theme);
  }, [theme]);
  return (
    <button type="button" className="nav-link" onClick={() => setTheme(NEXT[theme] ?? 'system')}>
      <Icon name="theme" />
      <span>Theme: {theme}</span>
    </button>
  );
}
