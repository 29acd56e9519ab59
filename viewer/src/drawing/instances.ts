/** Copies of one mesh in one draw call. They are listed anew in each frame, and sent if changed. */

import {
  type BufferGeometry,
  type Color,
  DynamicDrawUsage,
  InstancedBufferAttribute,
  InstancedMesh,
  type Material,
  type Matrix4,
} from "three";

const MIN_CAPACITY = 4;

export class Instances<Look extends Material = Material> {
  readonly mesh: InstancedMesh<BufferGeometry, Look>;
  /** Since `begin`. */
  count = 0;
  private changed = false;

  constructor(geometry: BufferGeometry, material: Look) {
    this.mesh = new InstancedMesh(geometry, material, 0);
    this.mesh.matrixAutoUpdate = false;
    this.resize(MIN_CAPACITY);
  }

  begin(): void {
    this.count = 0;
  }

  add({ elements }: Matrix4, { r, g, b }: Color): void {
    const { mesh, count } = this;
    if (count === mesh.instanceMatrix.count) this.resize(2 * count);
    const matrices = mesh.instanceMatrix.array as Float32Array;
    for (let at = 0; at < 16; at++) this.put(matrices, 16 * count + at, elements[at] as number);
    const colors = mesh.instanceColor?.array as Float32Array;
    this.put(colors, 3 * count, r);
    this.put(colors, 3 * count + 1, g);
    this.put(colors, 3 * count + 2, b);
    this.count++;
  }

  /** Of a copy that was added before the last `end`. Call `end` again afterwards. */
  move(index: number, matrix: Matrix4): void {
    this.mesh.setMatrixAt(index, matrix);
    this.changed = true;
  }

  end(): void {
    const { mesh, count } = this;
    const capacity = mesh.instanceMatrix.count;
    if (capacity > Math.max(MIN_CAPACITY, 8 * count))
      this.resize(Math.max(MIN_CAPACITY, 2 * count));
    mesh.visible = count > 0;
    if (!this.changed && count === mesh.count) return;
    mesh.count = count;
    this.changed = false;
    mesh.instanceMatrix.needsUpdate = true;
    if (mesh.instanceColor) mesh.instanceColor.needsUpdate = true;
    if (mesh.frustumCulled) mesh.computeBoundingSphere();
  }

  private put(numbers: Float32Array, at: number, value: number): void {
    if (numbers[at] === Math.fround(value)) return;
    numbers[at] = value;
    this.changed = true;
  }

  private resize(capacity: number): void {
    const { mesh, count } = this;
    const resized = (old: InstancedBufferAttribute | null, size: number) => {
      const numbers = new Float32Array(size * capacity);
      numbers.set(old?.array.subarray(0, size * count) ?? []);
      return new InstancedBufferAttribute(numbers, size).setUsage(DynamicDrawUsage);
    };
    // It frees the buffers that it has, and can still be drawn.
    mesh.dispose();
    mesh.instanceMatrix = resized(mesh.instanceMatrix, 16);
    mesh.instanceColor = resized(mesh.instanceColor, 3);
    this.changed = true;
  }
}
