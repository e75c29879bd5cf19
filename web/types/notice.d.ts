export class Notice {
    /**
     * @param {HTMLElement | undefined} parent Undefined until the terminal has been opened.
     * @param {string} message
     */
    show(parent: HTMLElement | undefined, message: string): void;
    hideIfSeen(): void;
    hide(): void;
    #private;
}
