// One part of a contract note, as `layout.py` describes it. Every value arrives as a JSON string, never as markup.
#let part = json(bytes(sys.inputs.part))
#let broker = part.broker

#let ink = rgb("#16324f")
#let muted = rgb("#56616d")
#let wash = rgb("#eef2f6")
#let rule = 0.4pt + rgb("#c5ced8")

#set document(title: part.title, author: broker.name)
#set text(font: "Noto Sans", size: 8pt, lang: "en", region: "in", top-edge: 0.75em, bottom-edge: -0.1em)
#set par(leading: 0.5em, spacing: 0.8em)
#set page(
  paper: "a4",
  margin: (x: 12mm, top: 12mm, bottom: 17mm),
  footer: context text(7pt, muted, {
    part.footer
    h(1fr)
    [Page #(here().page() + part.pages_before)]
    if part.is_whole [ of #counter(page).final().first()]
  }),
)

#let title(words) = text(9.5pt, ink, weight: "bold", words)

#let facts(pairs) = grid(
  columns: (27mm, 1fr),
  row-gutter: 0.6em,
  ..pairs.map(((label, value)) => (text(muted, label), value)).flatten(),
)

#let letterhead(broker) = {
  grid(
    columns: (1fr, auto),
    column-gutter: 6mm,
    {
      if broker.has_logo { block(below: 2mm, image("logo.png", height: 10mm)) }
      block(below: 2.5mm, text(15pt, ink, weight: "bold", broker.name))
      text(muted, broker.contact)
    },
    align(right, text(12pt, ink, weight: "bold")[Contract note] + linebreak() + text(muted)[cum tax invoice]),
  )
  block(above: 2.5mm, below: 4mm, width: 100%, inset: (bottom: 3mm), stroke: (bottom: 1pt + ink), {
    text(7pt, muted, broker.registrations)
  })
}

#let head(it) = {
  letterhead(broker)
  if it.correction != none {
    block(width: 100%, inset: 2.5mm, below: 4mm, fill: rgb("#fff4d6"), strong(it.correction))
  }
  grid(
    columns: (1fr, 92mm),
    column-gutter: 8mm,
    {
      block(below: 2mm, text(11pt, weight: "bold", it.name))
      block(below: 3mm, it.address)
      facts(it.client)
    },
    {
      facts(it.note)
      block(above: 3mm, width: 100%, inset: 2.5mm, fill: wash, {
        grid(columns: (1fr, auto), align: horizon, it.net_label, text(12pt, ink, weight: "bold", it.net))
      })
    },
  )
}

// Rows are all of one height, so that a table that starts a page has the same number on each.
#let listing(it) = block(above: 5mm, breakable: it.rows.len() > 15, {
  // A table that is too wide for the page is set smaller.
  let scale = calc.min(1, 186 / it.widths_mm.sum())
  set text(7pt * scale)
  let last = it.rows.len() + 1
  table(
    columns: it.widths_mm.map(width => width * 1fr),
    rows: (6mm, 8mm, 4.3mm),
    align: range(it.columns.len()).map(place => horizon + if place < it.text_columns { left } else { right }),
    inset: (x: 1.1mm * scale, y: 0mm),
    stroke: (_, y) => if y > 1 { (bottom: rule) },
    fill: (_, y) => if y == 1 or (it.has_total and y == last) { wash },
    table.header(
      table.cell(colspan: it.columns.len(), align: left + top, inset: 0mm, title(it.title)),
      ..it.columns.map(strong),
    ),
    ..if it.has_total { it.rows.slice(0, -1).flatten() + it.rows.last().map(strong) } else { it.rows.flatten() },
  )
})

#let notices(broker, remarks) = block(above: 5mm, breakable: false, {
  title[Notices]
  set text(7pt)
  enum(
    spacing: 0.65em,
    ..remarks,
    [Stamp duty on this note is paid in consolidated form. Depository and square-off fees are not on this note: they
      are posted to your ledger.],
    [These trades were made on your behalf, subject to the rules, bye-laws and regulations of each exchange and its
      clearing corporation, and to SEBI's regulations and circulars.],
    [A dispute that arises from them goes to conciliation and arbitration under those rules, bye-laws and regulations,
      through SEBI's online dispute resolution portal.],
    [Please check this note, and report any error at once to #broker.grievance_email. If we do not resolve your
      complaint, you may take it to the exchange or to SEBI's SCORES portal.],
  )
  v(1mm)
  grid(
    columns: (1fr, 1fr),
    column-gutter: 8mm,
    align: (left, right),
    [#strong[Compliance officer] \ #broker.compliance],
    [#strong[For #broker.name] \ #broker.signatory, authorised signatory \ This document is signed digitally.],
  )
})

#for it in part.blocks {
  if it.type == "Head" { head(it) }
  if it.type == "Listing" { listing(it) }
  if it.type == "Notices" { notices(broker, it.remarks) }
}
