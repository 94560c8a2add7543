for (const panel of document.querySelectorAll(".panel")) {
  vegaEmbed(panel, JSON.parse(panel.firstElementChild.textContent), { actions: false, renderer: "svg" });
}

document.getElementById("search")?.addEventListener("input", (event) => {
  const wanted = event.target.value.toLowerCase();
  for (const pair of document.querySelectorAll("#pairs li")) {
    pair.hidden = !pair.textContent.toLowerCase().includes(wanted);
  }
});
