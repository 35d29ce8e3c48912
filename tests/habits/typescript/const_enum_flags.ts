const enum Permission { None = 0, Read = 1 << 0, Write = 1 << 1, All = Read | Write }
enum Status { Draft = "draft", Live = "live" }
enum Size { S = 1, M, L }

class Doc {
  static #count = 0;
  readonly id = ++Doc.#count;
  title!: string;
  tags?: string[];
  constructor(public status: Status, protected mode: Permission = Permission.Read) {}
  can(p: Permission): boolean {
    return (this.mode & p) === p;
  }
}
class Page extends Doc {
  constructor(private readonly size: Size) {
    super(Status.Live, Permission.All);
  }
  override can(p: Permission) { return super.can(p) && this.size > Size.S; }
}
console.log(new Page(Size.M).can(Permission.Write), Size, Object.values(Status));
console.log(new Page(Size.L));
