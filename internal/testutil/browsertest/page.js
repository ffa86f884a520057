// What page.go runs in a page. A function returns false to be called again.
{
  plain: (text) => (text ?? "").replace(/\s+/g, " ").trim(),

  usable: (selector) => [...document.querySelectorAll(selector)].filter((el) => el.checkVisibility() && !el.disabled),

  shows(text) {
    return this.plain(document.body?.innerText).includes(this.plain(text));
  },

  count: (selector) => document.querySelectorAll(selector).length,

  text(selector) {
    const el = document.querySelector(selector);
    return el !== null && { text: el.matches("input, textarea, select") ? el.value : this.plain(el.innerText ?? el.textContent) };
  },

  aim(target) {
    const controls = this.usable("a, button, summary, label, input[type=submit], [role=button], [role=tab]");
    const names = (el) => [el.innerText, el.ariaLabel, el.matches("input") ? el.value : ""].map(this.plain);
    const el = controls.find((el) => names(el).includes(target))
      ?? (CSS.supports(`selector(${target})`) ? this.usable(target)[0] : null)
      ?? controls.find((el) => names(el).some((name) => name.includes(target)));
    if (!el) return false;
    el.scrollIntoView({ block: "center", inline: "center", behavior: "instant" });
    const middles = [...el.getClientRects()].map((box) => ({ x: box.x + box.width / 2, y: box.y + box.height / 2 }));
    return middles.find(({ x, y }) => el.contains(document.elementFromPoint(x, y))) ?? false;
  },

  fill(selector, value) {
    const [el] = this.usable(selector);
    if (!el) return false;
    el.focus();
    if (el.matches("select")) {
      const option = [...el.options].find((o) => o.value === value || this.plain(o.text) === value);
      if (!option) return false;
      option.selected = true;
    } else if (el.matches("[type=checkbox], [type=radio]")) {
      el.checked = value === "true";
    } else {
      el.value = value;
    }
    for (const type of ["input", "change"]) el.dispatchEvent(new Event(type, { bubbles: true }));
    return true;
  },
}
