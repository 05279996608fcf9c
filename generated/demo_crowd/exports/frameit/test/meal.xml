<?xml version="1.0" encoding="UTF-8"?>
<gold>
 <negative index="0">I watered the tomato plants after work.</negative>
 <positive index="4">We had a long, late lunch outside.</positive>
 <negative index="5">Slept through the alarm and ran for the bus.</negative>
 <negative index="8">I walked to the library in the rain.</negative>
 <positive index="13">I made a <Food>tomato salad</Food> and ate it on the balcony.</positive>
 <positive index="17">At the café I shared a <Food>quiche</Food> with <Person>my neighbour</Person>.</positive>
 <positive index="19"><Person>Grandma</Person> served <Food>dumplings</Food> and <Food>cabbage</Food> for dinner.</positive>
 <negative index="21">I practised the piano for half an hour.</negative>
 <positive index="23">The <Food>7:30 breakfast</Food> kept me going until two.</positive>
 <negative index="25">The train was late again this evening.</negative>
 <positive index="27"><Person>The kids</Person> helped me cook <Food>risotto</Food> for dinner.</positive>
 <positive index="28">Breakfast was <Food>toast</Food> and a <Food>boiled egg</Food>.</positive>
 <negative index="29">Read three chapters before bed.</negative>
 <negative index="34">My sister called about her new flat.</negative>
 <negative index="37">We painted the hallway pale blue.</negative>
 <positive index="40"><Person>Dad</Person> made <Food>pancakes</Food> for breakfast.</positive>
 <negative index="41">I posted a birthday card to my aunt.</negative>
 <negative index="42">Spent the morning answering emails.</negative>
 <negative index="44">Took the dog to the vet for her jabs.</negative>
 <negative index="50">We played cards until midnight.</negative>
 <negative index="51">Finally fixed the puncture on my bike.</negative>
 <negative index="54">Dad and I cleared out the garage.</negative>
 <positive index="55">Nibbled a few <Food>crackers</Food> during the film.</positive>
 <positive index="56">Cooked <Food>noodles</Food> for lunch in &lt;10 minutes.</positive>
 <positive index="58">We ate <Food>fish &amp; chips</Food> on the pier with <Person>my cousin</Person>.</positive>
 <negative index="61">Went for a swim before the pool got busy.</negative>
 <positive index="68">Tonight <Person>my uncle</Person> cooked <Food>lentil soup</Food> for dinner.</positive>
 <positive index="70">I ate <Food>tacos</Food> with <Person>an old friend</Person> after the match.</positive>
 <positive index="76"><Person>Mum</Person> brought <Food>roast chicken</Food> over for Sunday lunch.</positive>
 <positive index="77">I had <Food>porridge</Food> with <Person>my sister</Person> before work.</positive>
 <negative index="78">My neighbour lent me a ladder.</negative>
 <negative index="79">The kids built a den in the garden.</negative>
</gold>
