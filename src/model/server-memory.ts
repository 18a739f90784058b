/** What a worker has learnt about one model at one server. It outlives a call. */
export class ServerMemory {
  wantsMaxCompletionTokens = false;
  refusesBrokenArguments = false;
  /** How many tries have got no bytes in time since the last answer. */
  silentTries = 0;
  #sent = 0;
  #newestAnswered = 0;
  #lastAnswerAt = Number.NEGATIVE_INFINITY;

  /** Requests are numbered, so that "later" needs no clock. This is the number of the latest. */
  get sent(): number {
    return this.#sent;
  }

  get lastAnswerAt(): number {
    return this.#lastAnswerAt;
  }

  /** Returns the request's number. */
  noteSent(): number {
    this.#sent++;
    return this.#sent;
  }

  noteAnswered(serial: number): void {
    this.#newestAnswered = Math.max(this.#newestAnswered, serial);
    this.#lastAnswerAt = performance.now();
    this.silentTries = 0;
  }

  /** Whether the server has answered a request that was sent after this one. */
  hasAnsweredAfter(serial: number): boolean {
    return this.#newestAnswered > serial;
  }
}
