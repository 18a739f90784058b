/** Shows cents, and three significant digits of an amount under a dollar, so that no cost is rounded to nothing. */
export function dollars(usd: number): string {
  const wanted = usd > 0 && usd < 1 ? 2 - Math.floor(Math.log10(usd)) : 2;
  const [whole = "", fraction = ""] = usd.toFixed(Math.min(wanted, 20)).split(".");
  return `$${whole.replace(/\B(?=(\d{3})+$)/g, ",")}.${fraction.replace(/0+$/, "").padEnd(2, "0")}`;
}
