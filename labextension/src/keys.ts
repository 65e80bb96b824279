/** Lab takes a key in a dropdown or on a button for a notebook command: `m` would turn the cell into Markdown. */

const SUPPRESS = 'data-lm-suppress-shortcuts';

export function keepKeysInDashboards(): void {
  const decide = (event: KeyboardEvent) => {
    const control = event.target instanceof Element ? event.target : null;
    const isLabs =
      event.ctrlKey || event.metaKey || event.key === 'Escape' || (event.key === 'Enter' && event.shiftKey);
    if (control?.closest('.jupyter-stack-dashboard')) {
      control.toggleAttribute(SUPPRESS, !isLabs); // on an ancestor it would come too late for Lab's `:focus` bindings
    }
  };
  window.addEventListener('keydown', decide, { capture: true });
}
