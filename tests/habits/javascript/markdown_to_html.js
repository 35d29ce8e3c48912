const escape = (s) => s.replace(/[&<>]/g, (c) => ({ "&": "&amp;", "<": "&lt;", ">": "&gt;" })[c]);
const inline = (s) =>
  escape(s).replace(/\*\*(.+?)\*\*/g, "<b>$1</b>").replace(/(?<!\*)\*(?!\*)(.+?)\*/g, "<i>$1</i>").replace(/\[(?<text>[^\]]+)\]\((?<href>[^)]+)\)/g, '<a href="$<href>">$<text></a>');
const doc = "# Café <1>\n\nSome **bold** and *soft* [link](/x).\n- one 🎉\n- two";
console.log(doc.split(/\n+/).map((l) => l.replace(/^(#+|-)? ?(.*)$/s, (_, mark = "", t) => {
  const tag = mark === "-" ? "li" : mark ? `h${mark.length}` : "p";
  return `<${tag}>${inline(t)}</${tag}>`;
})).join("\n"));
console.log(doc.match(/\p{Extended_Pictographic}/gu), doc.match(/\p{Lu}\p{L}+/gu), /(?<w>é)/d.exec(doc).indices.groups.w);
