/** Moves the keyboard and the view to a panel. */
export function showPanel(title: string): void {
  const panel = document.querySelector<HTMLElement>(`[data-panel="${title}"]`);
  panel?.focus({ preventScroll: true });
  panel?.scrollIntoView();
}

/** A control often goes once it has done its work, and a browser then drops the focus. This gives it to the control's panel. */
export function catchFocus(): () => void {
  let control: Element | undefined;
  let panel: HTMLElement | null = null;
  const note = ({ target }: FocusEvent): void => {
    if (!(target instanceof Element) || target.closest('dialog')) return;
    control = target;
    panel = target.closest('section');
  };
  const observer = new MutationObserver(() => {
    const isGone = control && (!control.isConnected || control.matches(':disabled'));
    if (!isGone || document.querySelector('dialog[open]')) return;
    (panel?.isConnected ? panel : document.querySelector('main'))?.focus({ preventScroll: true });
  });
  observer.observe(document.body, { subtree: true, childList: true, attributeFilter: ['disabled'] });
  addEventListener('focusin', note);
  return () => {
    observer.disconnect();
    removeEventListener('focusin', note);
  };
}

/**
 * Keeps the panel that has the focus where it is on the screen while those above it grow or shrink.
 * A browser's own scroll anchoring holds on to the topmost panel instead, which is the one that grows.
 */
export function holdFocusedPanel(): () => void {
  let held: { panel: Element; top: number } | undefined;
  const note = (): void => {
    const panel = document.activeElement?.closest('section');
    const box = panel?.getBoundingClientRect();
    held = panel && box && box.top < innerHeight && box.bottom > 0 ? { panel, top: box.top } : undefined;
  };
  const observer = new ResizeObserver(() => {
    if (held?.panel.isConnected) scrollBy(0, held.panel.getBoundingClientRect().top - held.top);
    note();
  });
  observer.observe(document.body);
  const events = ['focusin', 'scroll', 'resize'];
  for (const event of events) addEventListener(event, note);
  return () => {
    observer.disconnect();
    for (const event of events) removeEventListener(event, note);
  };
}
