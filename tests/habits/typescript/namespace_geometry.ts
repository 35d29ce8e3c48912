namespace Geometry {
  export interface Point { x: number; y: number }
  export const ORIGIN: Point = { x: 0, y: 0 };
  export function distance(a: Point, b: Point = ORIGIN): number {
    return Math.hypot(a.x - b.x, a.y - b.y);
  }
  export namespace Units {
    export const label = `square
metres`;
  }
}

const p: Geometry.Point = { x: 3, y: 4 };
console.log(Geometry.distance(p), Geometry.Units.label);
console.log(new Error("here").stack!.split("\n")[1].match(/:(\d+):\d+/)![1]);
