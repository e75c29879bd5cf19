/**
 * A browser hides why a handshake failed, so the same request is made over plain HTTP.
 *
 * @param {URL} url
 * @param {string | undefined} token
 * @returns {Promise<{ code: string, message: string } | undefined>} A refusal that will not pass.
 */
export function findRefusal(url: URL, token: string | undefined): Promise<{
    code: string;
    message: string;
} | undefined>;
/** In place of a close code, for a link that went silent. */
export const SILENT: -1;
/**
 * @typedef {object} Listener
 * @property {(bytes: Uint8Array) => void} onBytes
 * @property {(message: any) => void} onMessage
 * @property {() => boolean} mayPing
 * @property {(isStalled: boolean) => void} onStall
 * @property {(code: number, wasOpen: boolean) => void} onClose Not called after `close()`.
 */
export class Connection {
    /**
     * @param {URL} url
     * @param {string | undefined} token Sent as a subprotocol, since proxies log URLs.
     * @param {Listener} listener
     */
    constructor(url: URL, token: string | undefined, listener: Listener);
    expectAnswer(): void;
    get isOpen(): boolean;
    /** @param {Uint8Array<ArrayBuffer>} bytes */
    sendBytes(bytes: Uint8Array<ArrayBuffer>): void;
    /** @param {object} message */
    sendMessage(message: object): void;
    close(): void;
    #private;
}
export type Listener = {
    onBytes: (bytes: Uint8Array) => void;
    onMessage: (message: any) => void;
    mayPing: () => boolean;
    onStall: (isStalled: boolean) => void;
    /**
     * Not called after `close()`.
     */
    onClose: (code: number, wasOpen: boolean) => void;
};
