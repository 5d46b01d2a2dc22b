// Loaded before the page is drawn, so that a chosen theme never flashes the other one.
const theme = localStorage.getItem("whatif-theme");
if (theme) document.documentElement.dataset.theme = theme;
