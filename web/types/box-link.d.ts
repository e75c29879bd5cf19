/**
 * @typedef {object} LinkReport
 * @property {"up" | "down"} state
 * @property {string} message Why it is down.
 * @property {boolean} needs_person It is not tried again until someone types.
 * @property {{ text: string, wants_answer: boolean } | null} prompt
 */
export class BoxLink {
    /**
     * @param {import("@xterm/xterm").Terminal} terminal
     * @param {(text: string) => void} onAnswer
     */
    constructor(terminal: import("@xterm/xterm").Terminal, onAnswer: (text: string) => void);
    get report(): LinkReport | undefined;
    /** @param {LinkReport | undefined} report */
    receive(report: LinkReport | undefined): void;
    /** True while keys are not for the shell. The next go to the field, if there is one. */
    takesKeys(): boolean;
    #private;
}
export type LinkReport = {
    state: "up" | "down";
    /**
     * Why it is down.
     */
    message: string;
    /**
     * It is not tried again until someone types.
     */
    needs_person: boolean;
    prompt: {
        text: string;
        wants_answer: boolean;
    } | null;
};
