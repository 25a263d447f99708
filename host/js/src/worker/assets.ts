import { messageOf } from "../errors.ts";

export interface Asset {
  /** Relative to this script, with a content hash in the name. */
  url: string;
  size: number;
}

/** Written into this script when the assets are built. */
declare const RUNTIME_ASSETS: {
  loader: Asset;
  glue: Asset;
  wasm: Asset;
  start: Asset;
  rest: Asset;
  chardet: Asset;
  /** Files that cannot be imported from an archive, by their path in the file system. */
  loose: Record<string, Asset>;
  lockInfo: unknown;
};

export const assets = RUNTIME_ASSETS;

export function urlOf(asset: Asset): string {
  return new URL(asset.url, import.meta.url).href;
}

export function loadFailure(asset: Asset, error: unknown): Error {
  return new Error(`${urlOf(asset)} could not be loaded: ${messageOf(error)}`);
}

/** Starts a download. The body reports its progress, and fails if it is not the expected size. */
export async function download(
  asset: Asset,
  onBytes: (count: number) => void,
): Promise<ReadableStream<Uint8Array>> {
  const response = await fetch(urlOf(asset));
  if (!response.ok || !response.body) throw new Error(`HTTP ${response.status}.`);
  let received = 0;
  return response.body.pipeThrough(
    new TransformStream({
      transform(piece, output) {
        received += piece.length;
        onBytes(piece.length);
        output.enqueue(piece);
      },
      flush: () => checkSize(asset, received),
    }),
  );
}

/** For an import, which cannot wait. A Worker may block. */
export function downloadNow(asset: Asset): Uint8Array {
  try {
    const request = new XMLHttpRequest();
    request.open("GET", urlOf(asset), false);
    request.responseType = "arraybuffer";
    request.send();
    if (request.status !== 200) throw new Error(`HTTP ${request.status}.`);
    checkSize(asset, request.response.byteLength);
    return new Uint8Array(request.response);
  } catch (error) {
    throw loadFailure(asset, error);
  }
}

function checkSize(asset: Asset, received: number): void {
  if (received !== asset.size)
    throw new Error(`it has ${received} bytes instead of ${asset.size}.`);
}
