import type { ComponentChildren, JSX } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import { catchFocus, holdFocusedPanel } from './focus.ts';

interface FrameProps {
  title: string;
  /** Whether the bar shows the title too. */
  trail?: boolean;
  tools?: ComponentChildren;
  children: ComponentChildren;
}

/** The bar above every page. It also looks after the keyboard's focus. */
export function Frame({ title, trail, tools, children }: FrameProps): JSX.Element {
  const main = useRef<HTMLElement>(null);

  useEffect(() => {
    document.title = `${title} · replorch`;
  }, [title]);

  useEffect(() => {
    // As after loading a page: the next Tab goes to its first control.
    const startOver = (): void => {
      main.current?.focus();
      scrollTo(0, 0);
    };
    addEventListener('hashchange', startOver);
    return () => removeEventListener('hashchange', startOver);
  }, []);

  useEffect(catchFocus, []);
  useEffect(holdFocusedPanel, []);

  return (
    <>
      <header class="bar">
        <nav aria-label="Where you are">
          <a class="brand" href="#/">
            <img src="icon.svg" alt="" width="24" height="24" />
            replorch
          </a>
          {trail && <span aria-current="page">{title}</span>}
        </nav>
        {tools}
      </header>
      <main ref={main} tabIndex={-1}>
        {children}
      </main>
    </>
  );
}
