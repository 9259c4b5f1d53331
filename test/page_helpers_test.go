package test

// pageHelpers are for the tests' expressions. The clock is an hour ahead, which the page must not mind.
const pageHelpers = `
	const $ = selector => document.querySelector(selector), $$ = selector => [...document.querySelectorAll(selector)];
	const text = selector => $(selector)?.checkVisibility() ? $(selector).textContent : "";
	const card = name => '.card[data-stream="' + name + '"] ';
	const listed = section => $$(section + " .card").map(card => card.dataset.stream).join(" ");
	const cells = row => [...row.cells].map(cell => cell.textContent).join("|");
	const rows = selector => $$(selector + " tbody tr").map(cells).join("\n");
	const isLoaded = selector => $(selector + " img")?.naturalWidth > 0 && $(selector + " img").checkVisibility();
	const isDrawn = selector => $(selector)?.getBBox().height > 0;
	const isOnTop = selector => {
		const {left, top} = $(selector).getBoundingClientRect();
		return $(selector).contains(document.elementFromPoint(left + 8, top + 8));
	};
	const report = () => fetch("api/v1/streams").then(answer => answer.json());
	const pixelsOf = image => {
		if (!image.naturalWidth) return [];
		const pen = new OffscreenCanvas(image.naturalWidth, image.naturalHeight).getContext("2d");
		pen.drawImage(image, 0, 0);
		return pen.getImageData(0, 0, image.naturalWidth, image.naturalHeight).data;
	};
	const hasPixel = (image, colour) => pixelsOf(image).some((_, at, values) =>
		at % 4 === 0 && colour.every((value, c) => Math.abs(values[at + c] - value) < 40));
	const painted = () => new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)));

	// aimAt returns an element's middle. The next click sets hasHit, and does nothing if it misses.
	let aim, hasHit;
	const aimAt = selector => {
		[aim, hasHit] = [$(selector), false];
		aim.scrollIntoView({block: "nearest"});
		const {left, top, width, height} = aim.getBoundingClientRect();
		return [left + width / 2, top + height / 2].join(" ");
	};
	addEventListener("click", event => {
		if (!aim) return;
		[aim, hasHit] = [null, aim.contains(event.target)];
		if (hasHit) return;
		event.preventDefault();
		event.stopPropagation();
	}, {capture: true});

	const liveBlobs = new Set(), pendingTimers = new Map();
	{
		const {createObjectURL: create, revokeObjectURL: revoke} = URL;
		URL.createObjectURL = (blob, url = create(blob)) => liveBlobs.add(url) && url;
		URL.revokeObjectURL = url => { liveBlobs.delete(url); revoke(url); };
		const {setTimeout: once, clearTimeout: clear} = window;
		setTimeout = (call, wait, ...given) => {
			const fire = () => { clearTimeout(id); call(...given); }, id = once(fire, wait);
			pendingTimers.set(id, {wait, fire});
			return id;
		};
		clearTimeout = id => { pendingTimers.delete(id); clear(id); };
	}
	// skipSlowTimers ends the waits of 10 s or more.
	const skipSlowTimers = () => [...pendingTimers.values()].forEach(({wait, fire}) => wait >= 10_000 && fire());
	Date = class extends Date {
		constructor(...given) { super(...given.length ? given : [Date.now()]); }
		static now() { return super.now() + 3600e3; }
	};`
