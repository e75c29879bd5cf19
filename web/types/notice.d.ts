export class Notice {
    /** @param {"top" | "bottom"} edge */
    constructor(edge: "top" | "bottom");
    /**
     * @param {HTMLElement | undefined} parent Undefined until the terminal has been opened.
     * @param {string} message
     * @param {HTMLElement} [control] It follows the message.
     */
    show(parent: HTMLElement | undefined, message: string, control?: HTMLElement): void;
    hideIfSeen(): void;
    hide(): void;
    #private;
}
