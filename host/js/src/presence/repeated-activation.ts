/**
 * A Lit listener for `click` and `keydown`. A double click or a held key would also activate the
 * button that replaces the first one, before the visitor has read it.
 */
export const ignoreRepeatedActivation = {
  capture: true,
  handleEvent(event: MouseEvent | KeyboardEvent): void {
    const isRepeated =
      event instanceof KeyboardEvent
        ? event.repeat && event.key === "Enter" && !(event.target instanceof HTMLTextAreaElement)
        : event.detail > 1 && event.target instanceof HTMLButtonElement;
    if (!isRepeated) return;
    event.preventDefault();
    event.stopPropagation();
  },
};
