/** Removes a listener. While there is one, the process stays alive. */
export type Unsubscribe = () => void;

/** Whether this process has a channel to gpm. Without one, nothing is sent and no listener is called. */
export const managed: boolean;

/** The instance's index, from 0. */
export const instance: number;

/** Says that the app is ready, which `wait_ready` asks for. */
export function ready(): void;

/** Sends a JSON value of up to 1 MiB, which `gpm events` shows. */
export function send(message: unknown): void;

/** Sends a JSON value to the app's other instances. */
export function broadcast(data: unknown): void;

/** Reads what `gpm config` has set, as it is now. */
export function config<Config = Record<string, unknown>>(): Config;

/** Hears the whole config: the current one, if there is one, and then each change. */
export function onConfig<Config = Record<string, unknown>>(
  listener: (config: Config, version: number) => void,
): Unsubscribe;

/** Answers `gpm call` and `gpm map`, in place of any earlier handler. What it throws fails the call. */
export function onCall<Data = unknown>(handler: (data: Data) => unknown): Unsubscribe;

/** Hears the other instances' broadcasts. */
export function onBroadcast<Data = unknown>(listener: (data: Data) => void): Unsubscribe;

/** Hears of something that this process has sent, and that did not arrive. */
export function onUndelivered(listener: (error: string, instances: number[]) => void): Unsubscribe;

/** Hears the request to exit, under `shutdown_with_message`. The listener must end the process. */
export function onShutdown(listener: () => void): Unsubscribe;

/** Hears what `gpm send` delivers. */
export function onMessage<Message = unknown>(listener: (message: Message) => void): Unsubscribe;
